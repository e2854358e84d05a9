"""The arbitrate worker: it puts each camera's frames in order, and notices those that will never come."""

from collections.abc import Mapping

from facestream.runtime.stage.checkpoint import Checkpoint, HeldCamera, unpack_checkpoint
from facestream.runtime.stage.loop import StatefulStage, Task
from facestream.runtime.stage.release import Release
from facestream.runtime.worker import Worker
from facestream.stages.messages import Dropped, Ended, Verdicts
from facestream.transport.control import records
from facestream.transport.control.records import SILENT_SECONDS, FeedRecord
from facestream.transport.queues.backlog import is_drained
from facestream.transport.queues.dead import MAX_ATTEMPTS
from facestream.transport.queues.outbox import relay
from facestream.transport.queues.pixels import fetch_ahead
from facestream.transport.queues.routing import Envelope

#: A file whose feeder has been gone this long will not be resumed in time to keep its tracks.
ABANDONED_SECONDS = 60
#: A camera's counts stay in `status` for this long after its last feeder, unless it was removed.
FORGET_SECONDS = 600

_QUIET_SECONDS = 1.0


class Arbitrate(StatefulStage):
    accepts = Verdicts, Dropped, Ended

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._saved: dict[int, dict[str, bytes]] = {}  # by partition: checkpoints that are not unpacked yet
        self._cameras: dict[str, HeldCamera] = {}

    def process(self, tasks: list[Task], now: float) -> None:
        releases: dict[str, Release] = {}
        for entry, transaction, envelope in tasks:
            if (release := releases.get(envelope.camera)) is None:
                release = releases[envelope.camera] = Release(
                    self, transaction, self._camera(envelope.camera), now
                )
            # Dropping the entry has not helped, so the culprit is among the frames that waited for it.
            release.condemned = entry.attempts > 2 * MAX_ATTEMPTS
            release.add(envelope)
        wanted = [
            rows
            for each in releases.values()
            for rows in each.take(each.camera.checkpoint.overdue(now), "late")
        ]
        fetch_ahead(self.worker.link, wanted)
        for release in releases.values():
            self._finish(release)

    def tend(self) -> None:
        worker, layout = self.worker, self.worker.layout
        for name, record in self.share_partitions().items():
            if layout.partition(name) in self._saved:
                self._tend_camera(self._camera(name), record, worker.clock.now())
        if worker.link.clustered:  # for a worker that died between its commit and its relay
            for shard in {layout.shard(partition) for partition in self._saved}:
                relay(worker.link, shard)

    def on_load(self, partition: int, saved: Mapping[str, bytes] | None) -> None:
        place = self.worker.layout.partition
        self._cameras = {name: camera for name, camera in self._cameras.items() if place(name) != partition}
        self._saved.pop(partition, None)
        if saved is not None:
            self._saved[partition] = dict(saved)

    def _camera(self, name: str) -> HeldCamera:
        if name not in self._cameras:
            layout = self.worker.layout
            record = records.read_arbitrate_record(self.worker.link, layout.shard_of(name), name)
            saved = self._saved[layout.partition(name)].pop(name, None)
            self._cameras[name] = HeldCamera(
                name, unpack_checkpoint(saved) if saved else Checkpoint(), record
            )
        return self._cameras[name]

    def _tend_camera(self, camera: HeldCamera, fed: FeedRecord, now: float) -> None:
        link, layout, checkpoint = self.worker.link, self.worker.layout, camera.checkpoint
        partition, quiet_seconds = layout.partition(camera.name), now - checkpoint.heard_at

        def begin() -> Release:
            return Release(self, self.queue.partition_transaction(partition), camera, now)

        def has_read_all() -> bool:
            return is_drained(link, layout, partition, [self.name])

        owed = fed.next > checkpoint.order.next or fed.ends > camera.record.ends
        if owed and quiet_seconds > _QUIET_SECONDS and is_drained(link, layout, partition):
            # Somebody has trimmed or deleted entries. This ends even a file's wait.
            if fed.open:  # frames followed the end, and their new epoch has done its work
                camera.record.ends = fed.ends
            else:
                checkpoint.order.mark(fed.next, _last_end(camera.name, fed, now))
            (release := begin()).take(fed.next, "lost")
        elif (overdue := checkpoint.overdue(now)) and has_read_all():
            (release := begin()).take(overdue, "late")
        elif checkpoint.is_open and _is_silent(fed, quiet_seconds, now) and has_read_all():
            (release := begin()).close("silent", "its feeder has gone")
        else:
            if not owed and not checkpoint.is_open and self._is_forgotten(camera.name, fed, now):
                records.forget(self.queue.partition_transaction(partition), camera.name, fed)
                self.queue.save(partition, camera.name, None)
                del self._cameras[camera.name]
                self.queue.commit()
            return
        self._finish(release)
        self.queue.commit()

    def _is_forgotten(self, name: str, fed: FeedRecord, now: float) -> bool:
        """A camera may also have left the settings while no feeder was there to say so."""
        unlisted = fed.listed and name not in self.worker.config.cameras
        keep_seconds = _QUIET_SECONDS if fed.phase == "removed" else FORGET_SECONDS
        return now - fed.touched_at > (
            min(keep_seconds, SILENT_SECONDS) if unlisted and fed.live else keep_seconds
        )

    def _finish(self, release: Release) -> None:
        release.finish()
        camera = release.camera
        self.queue.save(
            self.worker.layout.partition(camera.name), camera.name, records.pack(camera.checkpoint)
        )


def _is_silent(fed: FeedRecord, quiet_seconds: float, now: float) -> bool:
    """A feeder reports its camera's silence. This is for one that is gone, or whose word is held up."""
    if not fed.live:
        return now - fed.touched_at > ABANDONED_SECONDS
    return quiet_seconds > SILENT_SECONDS and not (fed.is_attended(now) and fed.open)


def _last_end(camera: str, fed: FeedRecord, now: float) -> Envelope:
    return Envelope(camera, fed.next, fed.settings, Ended(fed.ends, fed.end_reason, fed.detail), now, None)
