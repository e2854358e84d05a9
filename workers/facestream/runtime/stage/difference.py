"""The difference worker. It sees only frames that are due a search, and of those only a thumbnail."""

from functools import partial

import numpy as np

from facestream.runtime.stage.loop import StatefulStage, Task
from facestream.runtime.stage.settings import LoadedSettings
from facestream.runtime.worker import Worker
from facestream.stages import tiles
from facestream.stages.difference import Differencer
from facestream.stages.messages import Changes, Thumbnail
from facestream.transport.queues import backgrounds


class Difference(StatefulStage):
    accepts = (Thumbnail,)

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._cameras: dict[str, tuple[LoadedSettings, Differencer]] = {}

    def tend(self) -> None:
        running = {name for name, record in self.share_partitions().items() if not record.is_over}
        self._cameras = {name: kept for name, kept in self._cameras.items() if name in running}

    def process(self, tasks: list[Task], now: float) -> None:
        files = {}
        for task in tasks:
            _, transaction, envelope = task
            if isinstance(envelope.body, Thumbnail) and envelope.is_stale(now):
                envelope.body = self.drop(envelope, "stale")
            elif isinstance(envelope.body, Thumbnail):
                envelope.body = self.attempt(transaction, envelope, partial(self._compare, task))
                if isinstance(envelope.body, Changes) and not envelope.body.frame.live:
                    files[envelope.camera] = transaction
        # A file's faces must not depend on when its partition moves. Live cameras start afresh.
        for camera, transaction in files.items():
            backgrounds.save(transaction, camera, self._cameras[camera][1].save())
        self.send_on(tasks)

    def on_load(self, partition: int, saved: object) -> None:
        """A background is only as good as its last commit, so a partition's new holder forgets its own."""
        place = self.worker.layout.partition
        self._cameras = {name: kept for name, kept in self._cameras.items() if place(name) != partition}

    def _compare(self, task: Task, settings: LoadedSettings) -> Changes:
        camera, thumbnail = task.envelope.camera, task.envelope.body
        assert isinstance(thumbnail, Thumbnail)
        frame, kept = thumbnail.frame, self._cameras.get(camera)
        if kept is None or kept[0] is not settings:
            kept = self._cameras[camera] = settings, Differencer(settings.camera, settings.background)
            if not frame.live and (
                saved := backgrounds.load(self.worker.link, task.transaction.shard, camera)
            ):
                kept[1].restore(saved)
        means = np.frombuffer(thumbnail.means, np.uint8).reshape(tiles.grid_shape(frame.size))
        return kept[1].compare(frame, means)
