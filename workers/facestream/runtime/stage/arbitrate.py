"""Arbitrate's step: put each camera's frames in order, settle them, and notice those that will never come."""

from collections.abc import Mapping

from facestream.runtime.stage.ledger import Ledger, unpack_ledger
from facestream.runtime.stage.loop import Job, PartitionStep
from facestream.runtime.stage.settlement import Canvases, Settlement
from facestream.runtime.worker import Worker
from facestream.stages.messages import Verdicts
from facestream.transport.connection.keys import MESSAGE_VERSION
from facestream.transport.control.records import FeedRecord, pack
from facestream.transport.queues import ledgers
from facestream.transport.queues.backlog import is_drained
from facestream.transport.queues.dead import MAX_ATTEMPTS
from facestream.transport.queues.outbox import relay
from facestream.transport.queues.parcels import SILENT_SECONDS, Dropped, Ended, Parcel, Ticket
from facestream.transport.queues.pixels import fetch_ahead

#: A file whose feeder has been gone this long will not be resumed in time to keep its tracks.
ABANDONED_SECONDS = 60
#: A camera's counts stay in `status` for this long after its last feeder, unless it was removed.
FORGET_SECONDS = 600

_QUIET_SECONDS = 1.0


class Arbiter(PartitionStep):
    accepts = Verdicts, Dropped, Ended

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._ledgers: dict[int, dict[str, Ledger]] = {}
        self._canvases: Canvases = {}

    def process(self, jobs: list[Job], now: float) -> None:
        settlements: dict[str, Settlement] = {}
        for job in jobs:
            camera, parcel = job.ticket.camera, Parcel(job.ticket, job.body)
            if camera not in settlements:
                settlements[camera] = self._settlement(job.entry.partition, camera, now)
            settlement = settlements[camera]
            settlement.ledger.heard_at = now
            # Burying the entry has not helped, so the culprit is among the frames that waited for it.
            settlement.condemned = job.entry.attempts > 2 * MAX_ATTEMPTS
            if isinstance(job.body, Ended):
                settlement.ledger.order.mark(job.ticket.sequence, parcel)
            elif not settlement.ledger.order.add(job.ticket.sequence, parcel):
                settlement.spent.append(job.ticket)  # it has been counted as late
        wants = [
            want for each in settlements.values() for want in each.release(each.ledger.overdue(now), "late")
        ]
        if len(wants) > 1:  # one frame's rows take one round trip either way
            fetch_ahead(self.worker.link, wants)
        for settlement in settlements.values():
            self._finish(settlement)

    def tend(self) -> None:
        worker, layout = self.worker, self.worker.layout
        for camera, gate in self.share_partitions().items():
            if (partition := layout.partition(camera)) in self._ledgers:
                self._tend_camera(partition, camera, gate, worker.clock.now())
        if worker.link.clustered:  # for a worker that died between its commit and its relay
            for shard in {layout.shard(partition) for partition in self._ledgers}:
                relay(worker.link, shard)

    def _tend_camera(self, partition: int, camera: str, gate: FeedRecord, now: float) -> None:
        link, layout = self.worker.link, self.worker.layout
        ledger = self._ledgers[partition].get(camera) or Ledger()
        owed = gate.next > ledger.order.next or gate.ends > ledger.tally.ends
        quiet = now - ledger.heard_at
        if owed and quiet > _QUIET_SECONDS and is_drained(link, layout, partition):
            # Somebody has trimmed or deleted entries. This ends even a file's wait.
            settlement = self._settlement(partition, camera, now)
            if gate.open:  # frames followed the end, and their new epoch has done its work
                settlement.ledger.tally.ends = gate.ends
            else:
                settlement.ledger.order.mark(gate.next, _last_end(camera, gate, now))
            settlement.release(gate.next, "lost")
        elif (overdue := ledger.overdue(now)) and is_drained(link, layout, partition, [self.stage]):
            settlement = self._settlement(partition, camera, now)
            settlement.release(overdue, "late")
        elif (
            ledger.is_open
            and _is_silent(gate, quiet, now)
            and is_drained(link, layout, partition, [self.stage])
        ):
            settlement = self._settlement(partition, camera, now)
            settlement.close("silent")
        else:
            keep_seconds = _QUIET_SECONDS if gate.phase == "removed" else FORGET_SECONDS
            if not owed and not ledger.is_open and now - gate.touched_at > keep_seconds:
                self._forget(partition, camera, gate)
            return
        self._finish(settlement)
        self.queue.commit()

    def _settlement(self, partition: int, camera: str, now: float) -> Settlement:
        if camera not in self._ledgers[partition]:
            self._ledgers[partition][camera] = Ledger()
        ledger, unit = self._ledgers[partition][camera], self.queue.partition_unit(partition)
        return Settlement(self, self._canvases, unit, camera, ledger, now)

    def _finish(self, settlement: Settlement) -> None:
        settlement.settle()
        camera = settlement.camera
        self.queue.save(self.worker.layout.partition(camera), camera, pack(settlement.ledger))

    def _forget(self, partition: int, camera: str, gate: FeedRecord) -> None:
        ledgers.forget(self.queue.partition_unit(partition), camera, gate)
        self.queue.save(partition, camera, None)
        self._ledgers[partition].pop(camera, None)
        self._canvases.pop(camera, None)
        self.queue.commit()

    def on_load(self, partition: int, saved: Mapping[str, bytes] | None) -> None:
        for camera in self._ledgers.pop(partition, {}):
            self._canvases.pop(camera, None)
        if saved is not None:
            self._ledgers[partition] = {camera: unpack_ledger(packed) for camera, packed in saved.items()}


def _is_silent(gate: FeedRecord, quiet_seconds: float, now: float) -> bool:
    """A feeder reports its camera's silence. This is for one that is gone, or whose word is held up."""
    if not gate.live:
        return now - gate.touched_at > ABANDONED_SECONDS
    return quiet_seconds > SILENT_SECONDS and not (gate.is_attended(now) and gate.open)


def _last_end(camera: str, gate: FeedRecord, now: float) -> Parcel:
    ticket = Ticket(MESSAGE_VERSION, camera, gate.next, gate.settings, "", now, None)
    return Parcel(ticket, Ended(gate.ends, gate.end_reason, gate.detail if gate.phase == "failed" else ""))
