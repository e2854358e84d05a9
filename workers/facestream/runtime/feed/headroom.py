"""How much each camera may put into Redis just now."""

from facestream.runtime.feed.camera import Lane
from facestream.runtime.worker import Worker
from facestream.transport.control.records import read_feed_records
from facestream.transport.control.runs import lines_waiting
from facestream.transport.queues.backlog import backlogs, memory_bytes

#: Nothing enters while the stages' streams hold this many entries. Only a stage without workers gets there.
MAX_BACKLOG = 10_000
#: Files wait while this many of their lines wait to be written.
MAX_LINES = 512

#: Frames take at most this share of a server's `maxmemory`: its clients' buffers hold copies of them.
_SERVER_SHARE = 0.25


class Headroom:
    def __init__(self, worker: Worker) -> None:
        self.cameras = 1
        #: Whether any live camera is being fed. Only known to a feeder that has files.
        self.has_live = False
        self._worker = worker
        self._server_bytes = float("inf")
        self._backlogged = self._lines_held = False

    def measure(self, has_files: bool) -> None:
        link, now = self._worker.link, self._worker.clock.now()
        gates = read_feed_records(link, self._worker.layout.shards).values() if has_files else ()
        self.has_live = any(gate.live and gate.is_attended(now) for gate in gates)
        limits = [limit or float("inf") for _, limit in memory_bytes(link)]
        self._server_bytes = _SERVER_SHARE * min(limits, default=float("inf")) * max(1, len(limits))
        self._backlogged = sum(backlogs(link, self._worker.layout).values()) >= MAX_BACKLOG

    def measure_lines(self) -> None:
        worker = self._worker
        self._lines_held = lines_waiting(worker.link, worker.layout, worker.member.run) >= MAX_LINES

    def budget_bytes(self, lane: Lane) -> float:
        """0 if the lane may send nothing at all."""
        if self._backlogged or lane.entrance.pending or (self._lines_held and lane.plan.run):
            return 0
        return (
            min(lane.plan.settings.config.limits.frame_memory_mb * 2**20, self._server_bytes) / self.cameras
        )
