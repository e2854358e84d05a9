"""A real `facestream run`, measured from outside: its processes' CPU time and memory, and its results."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import psutil
import redis

from facestream.runtime.run.private_server import PrivateServer

RUN = [sys.executable, "-m", "facestream", "run", "--web", "127.0.0.1:0"]
RESULTS = "facestream:results"


def role(process):
    if "server" in process.name():
        return "redis"
    words = process.cmdline()
    return words[words.index("worker") + 1] if "worker" in words else "run"


def usage():
    """CPU seconds so far, and the largest resident megabytes, by role, over all that this process started."""
    seconds, megabytes = Counter(), Counter()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            name, times = role(process), process.cpu_times()
            seconds[name] += times.user + times.system
            megabytes[name] = max(megabytes[name], process.memory_info().rss / 1e6)
    return seconds, megabytes


class Pipeline:
    def __init__(self, client, process):
        self._client, self._process = client, process

    def results(self, start="-", end="+"):
        """Each result, with the UTC second at which it reached the public stream."""
        entries = self._client.xrange(RESULTS, start, end)
        return [(int(key.partition(b"-")[0]) / 1000, json.loads(fields[b"json"])) for key, fields in entries]

    def wait_for(self, cameras, seconds=40):
        """Whether this many cameras gave a result in time."""
        deadline, seen, start = time.monotonic() + seconds, set(), "-"
        while len(seen) < cameras and time.monotonic() < deadline:
            if self._process.poll() is not None:
                raise SystemExit("facestream run has stopped")
            time.sleep(0.25)
            for key, fields in self._client.xrange(RESULTS, start):
                seen.add(fields[b"camera"])
                start = b"(" + key
        return len(seen) >= cameras

    def send(self, camera, jpeg):
        self._client.xadd(f"facestream:in:{camera}", {"image": jpeg})

    def observe(self, seconds):
        """Sleep, then give the time's results a second, their latencies, cores by role, and memory."""
        before, start = usage()[0], time.time()
        time.sleep(seconds)
        (after, megabytes), end = usage(), time.time()
        results = self.results(round(start * 1000), round(end * 1000))
        # Both times are cut to whole milliseconds, and their errors cancel on average.
        latencies = [at - datetime.fromisoformat(result["at"]).timestamp() for at, result in results]
        cores = {name: (after[name] - before[name]) / (end - start) for name in after}
        return len(results) / (end - start), latencies, cores, megabytes


@contextmanager
def running(folder: Path, cameras: dict, replicas: str):
    """A pipeline with default settings, but for keeping enough results to count them afterwards."""
    config = folder / "pipeline.yaml"
    config.write_text(json.dumps({"cameras": cameras, "limits": {"results_kept": 200_000}}))
    server = PrivateServer()
    try:
        server.wait_until_ready()
        command = [*RUN, "--config", config, "--redis", server.url, "--replicas", replicas]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, stderr=log) as process,
            redis.Redis.from_url(server.url) as client,
        ):
            try:
                yield Pipeline(client, process)
            finally:
                process.terminate()
    finally:
        server.close()
