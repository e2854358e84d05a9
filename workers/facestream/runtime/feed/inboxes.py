"""Reading a feeder's inboxes into their lanes' trays."""

from collections.abc import Iterable

from facestream.runtime.feed.camera import Lane
from facestream.runtime.feed.readers import posted
from facestream.runtime.worker import Worker
from facestream.transport.connection.reader import Reader
from facestream.transport.streams import inboxes

#: A producer that waits for us has its inbox read only this far ahead.
_READ_AHEAD = inboxes.INBOX_LENGTH


class Intake:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._reader: Reader[Lane] = Reader(worker.link, worker.bell)
        self._lanes: set[Lane] = set()

    def reset(self) -> None:
        self._reader.reset()

    def follow(self, lanes: Iterable[Lane]) -> None:
        """Read these lanes' inboxes from now on."""
        before, self._lanes = self._lanes, {lane for lane in lanes if lane.inbox}
        for lane in before - self._lanes:
            self._reader.cancel(lane)
        for lane in self._lanes:
            self.read(lane)

    def read(self, lane: Lane) -> None:
        if lane.inbox and not (lane.is_lossless and len(lane.tray) >= _READ_AHEAD):
            self._reader.read(lane, lane.inbox.key, lane.inbox.read_command())

    def wait(self, seconds: float) -> list[Lane]:
        """Wait for pictures, or for the worker's bell. Returns the lanes that got any."""
        filled = []
        for lane, reply in self._reader.wait(seconds):
            if isinstance(reply, Exception):
                if "WRONGTYPE" in str(reply):  # asked again at the next `follow`
                    continue
                raise reply
            if lane.inbox:
                postings, correction = lane.inbox.receive(reply)
                lane.correct(correction)
                now = self._worker.clock.now()
                for posting in postings:
                    lane.tray.put(posted(lane.inbox.key, posting, now))
                    lane.is_lossless = posting.lossless
                filled += [lane] * bool(postings)
                self.read(lane)
        return filled

    def release(self, lanes: Iterable[Lane]) -> None:
        """Remove committed entries at once where a producer waits for that."""
        waiting = [(lane, lane.inbox) for lane in lanes if lane.inbox and lane.is_lossless]
        self._worker.link.gather([inbox.trim_command(lane.entrance.position) for lane, inbox in waiting])
        for lane, _ in waiting:
            self.read(lane)

    def audit(self, now: float) -> None:
        lanes = [(lane, lane.inbox) for lane in self._lanes if lane.inbox]
        facts = [
            (inbox, lane.entrance.position, bool(lane.tray) or now - lane.gate.frame_at < 3)
            for lane, inbox in lanes
        ]
        for (lane, inbox), correction in zip(lanes, inboxes.audit(self._worker.link, facts), strict=True):
            lane.correct(correction)
            if inbox.is_replaced:
                inbox.is_replaced, lane.gate.position = False, inbox.cursor
                self._reader.cancel(lane)
