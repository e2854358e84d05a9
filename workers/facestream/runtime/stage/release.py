"""One camera's part of one of arbitrate's commits: from frames in order to results, events and counts."""

import logging
from functools import partial

import msgspec
from msgspec.structs import replace

from facestream.detector.grey import crop
from facestream.names import snapshot_name
from facestream.runtime.stage.checkpoint import HeldCamera
from facestream.runtime.stage.loop import Stage
from facestream.runtime.stage.settings import LoadedSettings
from facestream.stages import events
from facestream.stages.arbitrate import CameraState, Outcome, arbitrate, close, result
from facestream.stages.messages import PUBLIC_VERSION, Dropped, Ended, Event, Frame, Read, Result, Verdicts
from facestream.stages.order import Gap
from facestream.stages.view import source_min_face_px
from facestream.transport.control import runs
from facestream.transport.control.records import Sighting, save_arbitrate_record
from facestream.transport.queues import pixels as stored_pixels
from facestream.transport.queues.dead import bury
from facestream.transport.queues.pixels import Pixels
from facestream.transport.queues.routing import PIXEL_LIFETIMES, Envelope
from facestream.transport.queues.transaction import Transaction
from facestream.transport.streams.preview import Previews

log = logging.getLogger(__name__)

#: The rows that are fetched ahead reach this many sides above and below a face. More cost a round trip.
_REACH_SIDES = 3

_to_json = msgspec.json.encode


class Release:
    def __init__(self, stage: Stage, transaction: Transaction, camera: HeldCamera, now: float) -> None:
        self.camera = camera
        #: Drop the frames without looking at them.
        self.condemned = False
        self._stage, self._worker, self._transaction, self._now = stage, stage.worker, transaction, now
        self._checkpoint, self._record = camera.checkpoint, camera.record
        self._released: list[tuple[Envelope, Pixels | None] | tuple[Gap, str]] = []
        self._spent: list[Envelope] = []
        self._lines: dict[str, list[runs.Line]] = {}

    def add(self, envelope: Envelope) -> None:
        self._checkpoint.heard_at = self._now
        if isinstance(envelope.body, Ended):
            self._checkpoint.order.mark(envelope.number, envelope)
        elif not self._checkpoint.order.add(envelope.number, envelope):  # it has been counted as late
            self._spent.append(envelope)
            if isinstance(envelope.body, Dropped):
                self._bury(envelope.body)

    def take(self, overdue: int, reason: str) -> list[tuple[Pixels, int, int]]:
        """Take what is next in order, and return the rows of pixels that are worth fetching ahead for it."""
        wanted, places = [], [(track.y, track.side) for track in self._checkpoint.state.tracks]
        for item in self._checkpoint.order.release(overdue):
            if isinstance(item, Gap):
                self._released.append((item, reason))
                continue
            pixels = None
            if (
                isinstance(item.body, Verdicts)
                and item.pixels
                and not (frame := item.body.candidates.changes.frame).still
            ):
                pixels = Pixels(self._worker.link, self._transaction.shard, item, frame.size)
                places += [(y, side) for _, y, side, _ in item.body.spots + item.body.near_misses]
                if item.region:
                    wanted.append((pixels, item.region[1], item.region[3]))
                elif places:
                    top = max(0, int(min(y - _REACH_SIDES * side for y, side in places)))
                    bottom = min(frame.size[1], int(max(y + _REACH_SIDES * side for y, side in places)))
                    wanted.append((pixels, top, bottom))
                    places = places[-32:]
            self._released.append((item, pixels))
        return wanted

    def finish(self) -> None:
        for item, detail in self._released:
            if isinstance(item, Gap):
                self._count(f"arbitrate {detail}", item.frames)
            elif isinstance(item.body, Ended):
                self._end(item, item.body)
            else:
                self._frame(item, detail if isinstance(detail, Pixels) else None)
                self._spent.append(item)
        record, tracks = self._record, self._checkpoint.state.tracks
        record.settled, record.following = self._checkpoint.order.next, bool(tracks)
        save_arbitrate_record(self._transaction, self.camera.name, record)
        stored_pixels.delete(self._transaction, self._spent)
        for run, lines in self._lines.items():
            runs.post_lines(self._transaction, run, lines)

    def close(self, reason: str, detail: str = "") -> None:
        self._emit(close(self._checkpoint.state, reason, detail))
        self._record.faces, self._record.zones = 0, dict.fromkeys(self._record.zones, 0)
        self._record.track_ids, self._record.sightings = [], []
        self.camera.canvas = None
        self._transaction.on_applied.append(partial(Previews(self._worker.link).forget, self.camera.name))

    def _frame(self, envelope: Envelope, pixels: Pixels | None) -> None:
        body, stage = envelope.body, self._stage
        dropped: Dropped | None
        if not isinstance(body, Verdicts):
            assert isinstance(body, Dropped)
            dropped = body
        elif self.condemned:
            dropped = stage.drop(envelope, "crashed", "took a worker down")
        elif envelope.is_stale(self._now, PIXEL_LIFETIMES):
            dropped = stage.drop(envelope, "stale")
        else:
            dropped = stage.attempt(
                self._transaction, envelope, partial(self._arbitrate, envelope, body, pixels)
            )
        if dropped:
            self._count(f"{dropped.stage} {dropped.reason}", 1)
            self._bury(dropped)
            if dropped.frame and dropped.frame.id is not None:  # somebody waits for this very picture
                self._publish(result(dropped.frame, [], _words(dropped)))

    def _count(self, cause: str, frames: int) -> None:
        self._record.dropped[cause] = self._record.dropped.get(cause, 0) + frames
        self._checkpoint.dropped_since_end += frames
        if self.camera.canvas is not None:  # it lacks these frames' changes
            self._record.needs_whole = True

    def _bury(self, dropped: Dropped) -> None:
        if dropped.error:
            name, frame = self.camera.name, dropped.frame
            facts = {
                key: value for key in ("id", "entry") if (value := getattr(frame, key, None)) is not None
            }
            bury(self._worker.link, self._transaction, dropped.stage, name, _words(dropped), **facts)
            if dropped.reason != "unreadable":  # that is the producer's fault, and it has its answer
                log.error("a dead letter of %s: %s", name, _words(dropped), extra={"camera": name})

    def _arbitrate(
        self, envelope: Envelope, verdicts: Verdicts, pixels: Pixels | None, settings: LoadedSettings
    ) -> None:
        frame, camera, state = verdicts.candidates.changes.frame, settings.camera, self._checkpoint.state
        read = self._paste(envelope, frame, pixels) if pixels and envelope.region else pixels
        outcome = arbitrate(state, verdicts, read, camera, self._stage.cascade(self._transaction, settings))
        self._checkpoint.has_snapshots = camera.snapshots
        self._publish(outcome.result)
        self._emit(outcome.events)
        if run := settings.stored.run:
            line = outcome.result.as_picture(frame.page) if frame.still else outcome.result
            self._lines.setdefault(run, []).append(runs.Line(self.camera.name, frame.index, _to_json(line)))
        record = self._record
        record.finished += 1
        if outcome.events or record.zones.keys() != camera.zones.keys():
            announced = [track for track in state.tracks if track.announced]
            inside = [zone for track in announced for zone, visit in track.zones.items() if visit.announced]
            record.faces, record.zones = len(announced), {zone: inside.count(zone) for zone in camera.zones}
        if camera.crops or camera.snapshots:
            record.track_ids = [events.track_id(frame, track) for track in state.tracks if track.announced]
            record.sightings = [each for each in record.sightings if each.number >= envelope.acknowledged] + [
                Sighting(frame.number, track_id, face.track or 0, face.box, face.score)
                for track_id, face in outcome.sightings
            ]
        self._transaction.on_applied.append(partial(self._measure, envelope, verdicts, outcome, settings))

    def _measure(
        self, envelope: Envelope, verdicts: Verdicts, outcome: Outcome, settings: LoadedSettings
    ) -> None:
        changes, worker, camera = verdicts.candidates.changes, self._worker, settings.camera
        if camera.zones:
            worker.metrics.expect(self.camera.name, camera.zones)
        # A frame without pixels can hold no face, and feed lets it wait.
        latency = (
            worker.clock.now() - envelope.waiting_since if changes.frame.live and envelope.pixels else None
        )
        worker.metrics.searched(changes)
        worker.metrics.finished(outcome.result, outcome.events, latency)
        if changes.frame.shown:
            Previews(worker.link).annotate(
                verdicts, outcome.result, source_min_face_px(changes.frame, camera)
            )

    def _paste(self, envelope: Envelope, frame: Frame, pixels: Pixels) -> Read | None:
        """Tracks reach beyond what changed, so they are followed on the changes since a whole frame."""
        region, canvas = envelope.region, self.camera.canvas
        assert region
        if region == (0, 0, *frame.size):
            canvas = self.camera.canvas = pixels(region).copy()
            self._record.needs_whole = False
        elif canvas is None or canvas.shape != frame.size[::-1]:
            self._record.needs_whole = True
            return None
        elif region[3] > region[1]:
            crop(canvas, region)[:] = pixels(region)
        return partial(crop, canvas)

    def _end(self, envelope: Envelope, end: Ended) -> None:
        checkpoint, name = self._checkpoint, self.camera.name
        if end.count <= self._record.ends:
            return
        self._record.ends = end.count
        self.close(end.reason, end.detail)
        if end.never_up:
            self._emit([events.never_up(name, envelope.waiting_since, end.reason, end.detail)])
        if (last := checkpoint.state.last) and (not last.live or last.at is not None):
            checkpoint.state = CameraState()  # each recording numbers its tracks from 1
        dropped, checkpoint.dropped_since_end = checkpoint.dropped_since_end, 0
        run = self._stage.attempt(self._transaction, envelope, lambda settings: settings.stored.run)
        if isinstance(run, str) and run and end.reason == "ended":
            error = end.detail or (f"{name}: {dropped} frames could not be analysed" if dropped else "")
            self._lines.setdefault(run, []).append(runs.Line(name, runs.END, error.encode()))

    def _publish(self, result: Result) -> None:
        link, kept = self._worker.link, self._worker.config.limits.results_kept
        json = _to_json(replace(result, version=PUBLIC_VERSION))
        self._transaction.publish(link, link.keys.results, kept, self.camera.name, json)

    def _emit(self, emitted: list[Event]) -> None:
        for event in emitted:
            link, kept = self._worker.link, self._worker.config.limits.events_kept
            is_saved = self._checkpoint.has_snapshots and event.type == "face_left"
            snapshot = snapshot_name(event.camera, event.track_id or "") if is_saved else None
            json = _to_json(replace(event, snapshot=snapshot, version=PUBLIC_VERSION))
            self._transaction.publish(link, link.keys.events, kept, self.camera.name, json)


def _words(dropped: Dropped) -> str:
    return f"{dropped.reason}: {dropped.error or f'dropped at {dropped.stage}'}"
