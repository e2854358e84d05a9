"""Feed's loop: give each lane its turn, and commit many cameras' frames at a time."""

import contextlib
import gc
import logging
import time
from collections.abc import Callable

from facestream.runtime.feed.assignment import Roster
from facestream.runtime.feed.camera import Lane
from facestream.runtime.feed.cameras import MAX_OPEN_FILES, Lanes
from facestream.runtime.feed.headroom import Headroom
from facestream.runtime.feed.inboxes import Intake
from facestream.runtime.feed.pace import Pace
from facestream.runtime.worker import BATCH_SECONDS, Worker
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import TROUBLE
from facestream.transport.control.settings import Settings
from facestream.transport.queues.commit import Unit, commit
from facestream.transport.queues.gates import KEPT_SECONDS, watch_tallies

log = logging.getLogger(__name__)

#: How often each chore is done, in seconds.
_CHORES = {"tick": 0.25, "touch": 1.0, "measure": 2.0, "renew": KEPT_SECONDS / 6}
#: How often to ask whether there is room: at first, and when none has come for a while.
_POLL_SECONDS = 0.004, 0.1
#: Live cameras wait this long for the other stages to start, so that their first frames are not dropped.
_START_SECONDS = 5.0


class Feeder:
    def __init__(self, worker: Worker, own: Settings | None = None) -> None:
        self._worker = worker
        self.roster = Roster(worker, own)
        self.lanes = Lanes(worker, self.roster)
        self._intake, self._headroom, self._pace = Intake(worker), Headroom(worker), Pace()
        self._waiting: dict[Lane, None] = {}  # lanes with frames in their tray, in the order of their turns
        self._gather_until = 0.0
        self._hurried = False  # the last turn ended for lack of time
        self._crowded = False  # and left lanes unserved
        self._due = dict.fromkeys([*_CHORES, "poll"], 0.0)
        self._poll_seconds = _POLL_SECONDS[0]
        self._patient_until = time.monotonic() + _START_SECONDS

    def serve(self, is_done: Callable[[], bool] = lambda: False) -> None:
        worker = self._worker
        gc.freeze()
        while not worker.stopping.is_set() and not is_done():
            worker.alive()
            try:
                if self._is_due("tick"):
                    self._chores()
                self._turn()
            except TROUBLE as error:
                self._intake.reset()
                worker.pause(error)
                self._due["touch"] = self._due["renew"] = 0
        with contextlib.suppress(*TROUBLE):
            self._finish()
        self.lanes.stop_sources()

    def _turn(self) -> None:
        if not self._hurried and (early := self._gather_until - time.monotonic()) > 0:
            time.sleep(early)
        due = min(self._due["tick"], self._due["poll"]) if self._waiting else self._due["tick"]
        seconds = 0 if self._hurried or self.lanes.rung else max(0, due - time.monotonic())
        self._hurried = False
        self._waiting |= dict.fromkeys(self._intake.wait(seconds))
        while self.lanes.rung:
            if lane := self.lanes.open.get(self.lanes.rung.popleft()):
                self._waiting[lane] = None
        if self._waiting:
            self._admit()
        if self._waiting and self._is_due("poll", self._poll_seconds):
            self._hurried |= (progress := self._poll(list(self._waiting)))
            self._poll_seconds = (
                _POLL_SECONDS[0] if progress else min(1.5 * self._poll_seconds, _POLL_SECONDS[1])
            )

    def _admit(self) -> None:
        started, now = time.perf_counter(), self._worker.clock.now()
        deadline, frames, served = started + BATCH_SECONDS, 0, []
        # While lanes queue for their turns, a turn is one picture, and so their shares are equal.
        crowded, self._crowded, paced = self._crowded, False, self._pace.seconds > 0
        for lane in list(self._waiting):
            if self.lanes.open.get(lane.name) is not lane:
                del self._waiting[lane]
            # An inbox's pictures are decoded here, which takes time. Other frames are ready.
            elif lane.inbox and frames and time.perf_counter() > deadline:
                self._crowded = True
            else:
                frames += lane.draft(now, self._budget_bytes(lane, now), 0 if crowded else deadline, paced)
                if lane.has_news or not lane.tray:  # else it has no room, and keeps its place
                    served.append(lane)
                    del self._waiting[lane]
                    if lane.tray:
                        self._waiting[lane] = None
        self._hurried |= (crowded or time.perf_counter() > deadline) and frames > 0
        self._commit([unit for lane in served if (unit := lane.seal(now))])
        self._intake.release(served)
        if frames:
            self._poll_seconds = _POLL_SECONDS[0]
            if not self._waiting and not any(lane.is_lossless for lane in served):
                self._gather_until = time.monotonic() + self._pace.gather_seconds
            decoding = sum(lane.take_cost() for lane in served)
            self._worker.metrics.worked(time.perf_counter() - started + decoding, frames)
        if any(lane.gate.is_over and not lane.gate.live for lane in served):
            self._due["tick"] = 0  # the next file can start

    def _budget_bytes(self, lane: Lane, now: float) -> float:
        budget = self._headroom.budget_bytes(lane)
        if not (self._pace.seconds and lane.gate.live):
            return budget
        # Any budget admits one frame, and one byte admits no second.
        return min(budget, 1) if now - lane.sent_at >= self._pace.seconds else 0

    def _commit(self, units: list[Unit]) -> None:
        if not commit(self._worker.link, units):
            self._due["touch"] = 0

    def _poll(self, lanes: list[Lane]) -> bool:
        """Learn what has left the pipeline, and say whether anything has."""
        tallies = watch_tallies(self._worker.link, ((lane.entrance.shard, lane.name) for lane in lanes))
        if any(lane.plan.run for lane in lanes):
            self._headroom.measure_lines()
        freed = [lane for lane in lanes if lane.name in tallies and lane.observe(tallies[lane.name])]
        for lane in freed:
            if lane.gate.live:
                self._pace.note(lane.allowance.lag_seconds)
        return bool(freed)

    def _chores(self) -> None:
        worker = self._worker
        started, now = time.monotonic(), worker.clock.now()
        if self.roster.discover() | worker.has_beaten():
            self.roster.update()
        if self._is_due("measure"):
            self._headroom.measure(any(not plan.camera.live for plan in self.roster.plans.values()))
        if self._is_due("touch"):
            self._touch(now)
        self.lanes.reconcile(now, live_too=self._stages_are_ready())
        lanes = list(self.lanes.open.values())
        files = sum(not plan.camera.live for plan in self.roster.own.values())
        self._headroom.cameras = max(
            1, len(self.roster.shared) + len(self.roster.own) - max(0, files - MAX_OPEN_FILES)
        )
        self._poll([lane for lane in lanes if lane.is_owed])
        dropped = sum(lane.gate.dropped.get("overload", 0) for lane in lanes)
        self._pace.update(worker.config.limits.max_age_seconds, dropped)
        for lane in lanes:
            lane.allowance.make_way(self._headroom.has_live)
            lane.tend(now)
            if lane.tray:
                self._waiting[lane] = None
        self._intake.follow(lanes)
        worker.metrics.backlog_frames = sum(len(lane.tray) for lane in self._waiting)
        if self._is_due("renew"):
            self.lanes.renew()
        # On a starved host, chores must still leave most of the time to frames.
        self._due["tick"] = max(
            self._due["tick"], time.monotonic() + min(3 * (time.monotonic() - started), 1)
        )

    def _touch(self, now: float) -> None:
        """Settle commits whose fate is unknown, and tell the gates that their feeder lives."""
        units = []
        for name, lane in list(self.lanes.open.items()):
            if unit := lane.entrance.pending:
                fate = lane.entrance.resolve()
                if fate == "lost":
                    self.lanes.lose(name, now)
                elif fate == "again":
                    units.append(unit)
        self._intake.audit(now)
        for lane in self.lanes.open.values():
            touch = now - lane.gate.touched_at > (
                _CHORES["renew"] if lane.gate.is_over else _CHORES["touch"] / 2
            )
            if unit := lane.seal(now, touch=touch):
                units.append(unit)
        self._commit(units)

    def _finish(self) -> None:
        """End the cameras that nobody will take over."""
        worker = self._worker
        self._touch(worker.clock.now())
        me, others = worker.member, [peer for peer in worker.peers() if peer.shared]
        # A supervisor replaces a feeder, unless it is itself stopping.
        replaced = bool(me.run) and not worker.is_last
        has_heir = replaced or any(peer != me and not (me.run and peer.run == me.run) for peer in others)
        for name, lane in self.lanes.open.items():
            ends = worker.is_last if name in self.roster.own else lane.gate.live and not has_heir
            self.lanes.close(name, "stopped" if ends else None)
            lane.draft(worker.clock.now(), 0, 0)
        self._commit([unit for lane in self.lanes.open.values() if (unit := lane.seal(worker.clock.now()))])

    def _stages_are_ready(self) -> bool:
        if self._patient_until:
            missing = set(STAGES) - {member.stage for member in self._worker.members}
            if all(plan.camera.changes_only for plan in self.roster.plans.values()) and self.roster.plans:
                missing.discard("difference")
            if missing and time.monotonic() < self._patient_until:
                return False
            if missing:
                log.warning("no worker is running for %s", ", ".join(sorted(missing, key=STAGES.index)))
            self._patient_until = 0
        return True

    def _is_due(self, chore: str, interval_seconds: float = 0) -> bool:
        now = time.monotonic()
        if due := now >= self._due[chore]:
            self._due[chore] = now + (interval_seconds or _CHORES[chore])
        return due
