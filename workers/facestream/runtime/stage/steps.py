"""Difference, scan and verify: each turns one message into the next."""

from abc import abstractmethod
from functools import partial

from facestream.runtime.stage.loop import Job, PartitionStep, Step
from facestream.runtime.stage.profiles import Setup
from facestream.runtime.worker import Worker
from facestream.stages.difference import Differencer
from facestream.stages.messages import Candidates, Changes, Frame
from facestream.stages.scan import scan
from facestream.stages.verify import verify
from facestream.transport.queues.group_queue import GroupQueue
from facestream.transport.queues.parcels import PIXEL_LIFETIMES, Body, Dropped, Ended, forward
from facestream.transport.queues.pixels import Pixels, Want, fetch_ahead

#: A file's background is a picture too, so it expires.
_BACKGROUND_SECONDS = 60


class _Passing(Step):
    #: How many times its age limit a live frame may have waited.
    patience = 1

    @abstractmethod
    def apply(self, job: Job, pixels: Pixels, setup: Setup) -> Body: ...

    @abstractmethod
    def wants(self, job: Job) -> Want:
        """The frame's pixels, and the rows that are worth fetching with those of the rest of the batch."""

    def process(self, jobs: list[Job], now: float) -> None:
        worker, wants = self.worker, {}
        for index, job in enumerate(jobs):
            if isinstance(job.body, Dropped | Ended):
                continue
            if job.ticket.is_stale(now, self.patience):
                job.body = Dropped(self.stage, "stale")
            else:
                wants[index] = self.wants(job)
        fetch_ahead(worker.link, [want for want in wants.values() if want.bottom > want.top])
        for index, want in wants.items():
            job = jobs[index]
            job.body = self.attempt(job.unit, job.ticket, partial(self.apply, job, want.pixels))
        now = worker.clock.now()
        for job in jobs:
            forward(job.unit, worker.layout.partition(job.ticket.camera), job.ticket, job.body, now)


class Difference(_Passing, PartitionStep):
    accepts = Frame, Ended

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._cameras: dict[str, tuple[Setup, Differencer]] = {}

    def tend(self) -> None:
        gates = self.share_partitions()
        self._cameras = {name: kept for name, kept in self._cameras.items() if name in gates}

    def process(self, jobs: list[Job], now: float) -> None:
        super().process(jobs, now)
        for camera, job in {job.ticket.camera: job for job in jobs}.items():
            if isinstance(job.body, Ended):
                self._cameras.pop(camera, None)
                job.unit.do("DEL", self._background_key(job))
            elif isinstance(job.body, Changes) and not job.body.frame.live and not job.body.frame.still:
                # A file's faces must not depend on when its partition moves. Live cameras start afresh.
                saved = self._cameras[camera][1].save()
                job.unit.do("SET", self._background_key(job), saved, "EX", _BACKGROUND_SECONDS)

    def wants(self, job: Job) -> Want:
        frame = job.body
        assert isinstance(frame, Frame)
        # Which of a file's many frames in a batch are read shows only as they are stepped through.
        read = False
        return Want(Pixels(self.worker.link, job.unit.shard, job.ticket, frame.size), 0, frame.size[1] * read)

    def apply(self, job: Job, pixels: Pixels, setup: Setup) -> Body:
        assert isinstance(job.body, Frame)
        kept = self._cameras.get(job.ticket.camera)
        if kept is None or kept[0] is not setup:
            kept = self._cameras[job.ticket.camera] = setup, Differencer(setup.camera, setup.background)
            key = self._background_key(job)
            if job.body.number and not job.body.live and (saved := self.worker.link.call(key, "GET", key)):
                kept[1].restore(saved)
        changes = kept[1].step(job.body, pixels)
        self.worker.metrics.searched(changes)
        return changes

    def _background_key(self, job: Job) -> str:
        return f"{job.unit.shard.state(self.stage, job.entry.partition)}:{job.ticket.camera}"

    def on_load(self, partition: int, saved: object) -> None:
        """A background is only as good as its last commit, so a partition's new holder forgets its own."""
        place = self.worker.layout.partition
        self._cameras = {name: kept for name, kept in self._cameras.items() if place(name) != partition}


class _Stateless(_Passing):
    queue: GroupQueue

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self.queue = GroupQueue(worker.link, worker.layout, self.stage, worker.member.id, worker.bell)

    def tend(self) -> None:
        self.queue.tend({peer.id for peer in self.worker.peers()})

    def wants(self, job: Job) -> Want:
        changes = job.body.changes if isinstance(job.body, Candidates) else job.body
        assert isinstance(changes, Changes)
        _, top, _, bottom = changes.region or (0, 0, 0, 0)
        return Want(Pixels(self.worker.link, job.unit.shard, job.ticket, changes.frame.size), top, bottom)


class Scan(_Stateless):
    accepts = (Changes,)

    def apply(self, job: Job, pixels: Pixels, setup: Setup) -> Body:
        assert isinstance(job.body, Changes)
        return scan(job.body, pixels, setup.camera, self.cascade(job.unit, setup))


class Verify(_Stateless):
    accepts = (Candidates,)
    patience = PIXEL_LIFETIMES  # most of the frame's cost is already paid

    def apply(self, job: Job, pixels: Pixels, setup: Setup) -> Body:
        assert isinstance(job.body, Candidates)
        return verify(job.body, pixels, setup.camera, self.cascade(job.unit, setup))
