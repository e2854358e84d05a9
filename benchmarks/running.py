"""A real `facestream run`, measured from outside: its processes' CPU time and memory, and its results."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import psutil
import redis

from facestream.runtime.run.private_server import PrivateServer

RUN = [sys.executable, "-m", "facestream", "run", "--web", "127.0.0.1:0"]
RESULTS = "facestream:results"


def cpu_seconds(pid):
    """From the process's CPU clock, as `clock_getcpuclockid` names it on Linux. /proc has only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)


def role(process):
    if "server" in process.name():
        return "redis"
    words = process.cmdline()
    return words[words.index("worker") + 1] if "worker" in words else "feed" if "feed" in words[-1] else "run"


def usage():
    """CPU seconds so far, and the largest resident megabytes, by role, over the pipeline that was started."""
    seconds, megabytes = Counter(), Counter()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            if process.name() != "mediamtx" and "multiprocessing" not in str(process.cmdline()):
                name = role(process)
                seconds[name] += cpu_seconds(process.pid)
                megabytes[name] = max(megabytes[name], process.memory_info().rss / 1e6)
    return seconds, megabytes


class Observation(NamedTuple):
    rate: float  # results a second
    latencies: list  # of the results with a face, in seconds from the arrival of their packet
    cores: dict  # by role
    megabytes: dict


class Pipeline:
    def __init__(self, client, process):
        self.client, self._process = client, process

    def wait_for(self, cameras, seconds=40):
        """Whether this many cameras gave a result in time."""
        deadline, seen, start = time.monotonic() + seconds, set(), "-"
        while len(seen) < cameras and time.monotonic() < deadline:
            if self._process.poll() is not None:
                raise SystemExit("facestream run has stopped")
            time.sleep(0.25)
            for key, fields in self.client.xrange(RESULTS, start):
                seen.add(fields[b"camera"])
                start = b"(" + key
        return len(seen) >= cameras

    def send(self, camera, jpeg):
        self.client.xadd(f"facestream:in:{camera}", {"image": jpeg})

    def observe(self, seconds):
        """Sleep, and tell of the frames that arrived meanwhile."""
        before, start = usage()[0], time.time()
        time.sleep(seconds)
        (after, megabytes), end = usage(), time.time()
        time.sleep(1)  # for the last of them to come out
        count, latencies = 0, []
        for key, fields in self.client.xrange(RESULTS, round(start * 1000)):
            result = json.loads(fields[b"json"])
            # Both times are cut to whole milliseconds, and their errors cancel on average.
            if start <= (at := datetime.fromisoformat(result["at"]).timestamp()) < end:
                count += 1
                latencies += [int(key.partition(b"-")[0]) / 1000 - at] * bool(result["faces"])
        cores = {name: (after[name] - before[name]) / (end - start) for name in after}
        return Observation(count / (end - start), latencies, cores, megabytes)


@contextmanager
def running(folder: Path, cameras: dict, replicas: str = ""):
    """A pipeline with default settings, but for keeping enough results to count them afterwards."""
    config = folder / "pipeline.yaml"
    config.write_text(json.dumps({"cameras": cameras, "limits": {"results_kept": 200_000}}))
    server = PrivateServer()
    try:
        server.wait_until_ready()
        command = [*RUN, "--config", config, "--redis", server.url, "--replicas", replicas]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, stderr=log, env=os.environ | {"XDG_DATA_HOME": str(folder)}) as process,
            redis.Redis.from_url(server.url) as client,
        ):
            try:
                yield Pipeline(client, process)
            finally:
                process.terminate()
    finally:
        server.close()
