"""What one command, or one call, costs."""

import subprocess
import sys
import time

from tests.support.processes import COMMAND

COST = ["Wall, s", "CPU, s", "Largest process, MB"]

# A child's peak memory starts at its parent's, so a small process stands between.
_BETWEEN = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, use = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(status, time.perf_counter() - began, use.ru_utime + use.ru_stime, use.ru_maxrss)
"""


def command_cost(*arguments, tries=1):
    """The COST of the quickest try, with every process that the command starts."""
    command = [sys.executable, "-S", "-c", _BETWEEN, *COMMAND, *map(str, arguments)]
    costs = []
    for _ in range(tries):
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        status, *cost = map(float, done.stdout.split())
        assert status == 0, done.stderr
        costs.append(cost)
    wall, cpu, kilobytes = min(costs)
    return f"{wall:.2f}", f"{cpu:.2f}", f"{kilobytes / 1024:.0f}"


def call_ms(call, clock=time.process_time, seconds=0.3):
    """The mean over as many calls as fill `seconds`."""
    count, began, deadline = 0, clock(), time.monotonic() + seconds
    while not count or time.monotonic() < deadline:
        call()
        count += 1
    return f"{1000 * (clock() - began) / count:,.2f}"
