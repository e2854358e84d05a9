"""Running the `facestream` command, as a user does."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = (sys.executable, "-m", "facestream")


class Process:
    def __init__(self, command, env, cwd, folder):
        self._out, self._err = (Path(tempfile.mkstemp(dir=folder, suffix=end)[1]) for end in (".out", ".err"))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._out.read_text(errors="replace")

    @property
    def stderr(self):
        return self._err.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def lines(self):
        """The whole lines of JSON so far."""
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    def wait(self, seconds=120):
        return self.popen.wait(seconds)

    def signal(self, number):
        self.popen.send_signal(number)

    def stop(self):
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        try:
            return self.wait(30)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.wait()
            raise


class Launcher:
    """Its processes have a folder of their own, so they find no other `run`'s private server or history."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="fs-", dir="/tmp")
        self.folder = Path(self._folder.name)
        self.processes = []

    def __call__(self, *args, env=None, cwd=None, command=COMMAND):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("FACESTREAM_")}
        own = {"TMPDIR": self.folder, "XDG_DATA_HOME": self.folder / "data"}
        environment = clean | {name: str(value) for name, value in (own | (env or {})).items()}
        process = Process([*command, *map(str, args)], environment, cwd or self.folder, self.folder)
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.signal(signal.SIGTERM)
        for process in self.processes:
            process.stop()
        self._folder.cleanup()


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, task.read_text().split()):
            found += [child, *descendants(child)]
    return found


def cpu_seconds(pid):
    """Of all the process's threads, also those that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
