"""One camera's part of one of arbitrate's commits: from frames in order to results, events and counts."""

from functools import partial
from typing import NamedTuple

import msgspec

from facestream.detector.grey import Image, crop
from facestream.runtime.stage.ledger import Ledger
from facestream.runtime.stage.loop import Step
from facestream.runtime.stage.profiles import Setup
from facestream.stages.arbitrate import CameraState, Outcome, arbitrate, close
from facestream.stages.messages import Event, Frame, Read, Verdicts
from facestream.stages.order import Gap
from facestream.transport.control import runs
from facestream.transport.queues import ledgers
from facestream.transport.queues.commit import Unit
from facestream.transport.queues.parcels import PIXEL_LIFETIMES, Dropped, Ended, Parcel, Ticket
from facestream.transport.queues.pixels import Pixels, Want
from facestream.transport.streams.preview import Previews

#: Of the results and events in the public streams.
VERSION = 1

#: For each camera whose feeder sends only what changed, the picture that those changes add up to.
Canvases = dict[str, Image]

#: Up to this size a whole frame, fetched with its batch, costs less than a round trip for a track's rows.
_FETCH_WHOLE_BYTES = 150_000

_to_json = msgspec.json.encode


class Loss(NamedTuple):
    cause: Dropped
    frames: int


class Settlement:
    def __init__(
        self, step: Step, canvases: Canvases, unit: Unit, camera: str, ledger: Ledger, now: float
    ) -> None:
        self.camera, self.ledger = camera, ledger
        #: Tickets whose pixels are no longer needed.
        self.spent: list[Ticket] = []
        #: Drop the frames without looking at them.
        self.condemned = False
        self._step, self._worker, self._canvases, self._unit, self._now = (
            step,
            step.worker,
            canvases,
            unit,
            now,
        )
        self._released: list[tuple[Parcel, Pixels | None] | Loss] = []
        self._lines: dict[str, list[runs.Line]] = {}

    def release(self, overdue: int, reason: str) -> list[Want]:
        """Take what is next in order, and return the pixels that are worth fetching ahead for it."""
        wants = []
        for item in self.ledger.order.release(overdue):
            if isinstance(item, Gap):
                self._released.append(Loss(Dropped("arbitrate", reason), item.frames))
                continue
            pixels = None
            if isinstance(item.body, Verdicts):
                width, height = size = item.body.candidates.changes.frame.size
                sent = item.ticket.crop
                has_faces = self.ledger.state.tracks or item.body.spots or item.body.near_misses
                pixels = Pixels(self._worker.link, self._unit.shard, item.ticket, size)
                if sent:
                    wants += [Want(pixels, sent[1], sent[3])] if sent[3] > sent[1] else []
                elif has_faces and width * height <= _FETCH_WHOLE_BYTES:
                    wants.append(Want(pixels, 0, height))
            self._released.append((item, pixels))
        return wants

    def settle(self) -> None:
        ledger, unit = self.ledger, self._unit
        for item in self._released:
            if isinstance(item, Loss):
                self._drop(*item)
                continue
            parcel, pixels = item
            ticket, body = parcel.ticket, parcel.body
            if isinstance(body, Ended):
                self._end(ticket, body)
                continue
            if isinstance(body, Verdicts) and pixels:
                self._frame(ticket, body, pixels)
            elif isinstance(body, Dropped):
                self._drop(body)
            self.spent.append(ticket)
            ledger.tally.age_seconds = self._now - ticket.received_at
        ledger.tally.settled = ledger.order.next
        ledgers.save_tally(unit, self.camera, ledger.tally)
        ledgers.delete_pixels(unit, self.spent)
        for run, lines in self._lines.items():
            runs.post_lines(unit, run, lines)

    def close(self, reason: str) -> None:
        self._emit(close(self.ledger.state, reason))

    def _frame(self, ticket: Ticket, verdicts: Verdicts, pixels: Pixels) -> None:
        if self.condemned:
            dropped: Dropped | None = self._step.bury(self._unit, ticket, "crashed: took a worker down")
        elif ticket.is_stale(self._now, PIXEL_LIFETIMES):
            dropped = Dropped("arbitrate", "stale")
        else:
            dropped = self._step.attempt(
                self._unit, ticket, partial(self._arbitrate, ticket, verdicts, pixels)
            )
        if dropped:
            self._drop(dropped)

    def _drop(self, cause: Dropped, frames: int = 1) -> None:
        self.ledger.drop(cause, frames)
        if self.camera in self._canvases:  # it lacks these frames' changes
            self.ledger.tally.needs_whole = True

    def _arbitrate(self, ticket: Ticket, verdicts: Verdicts, pixels: Pixels, setup: Setup) -> None:
        frame, worker = verdicts.candidates.changes.frame, self._worker
        read = self._paste(ticket, frame, pixels) if ticket.crop else pixels
        cascade = self._step.cascade(self._unit, setup)
        outcome = arbitrate(self.ledger.state, verdicts, read, setup.camera, cascade)
        # Before the commit, so that a crash cannot lose a snapshot. Offering one twice does no harm.
        if (
            outcome.sightings
            and ticket.colour
            and (jpeg := ledgers.read_colour(worker.link, self._unit.shard, ticket))
        ):
            from facestream.runtime.stage import snapshots

            snapshots.offer(worker.link, self.camera, [(i, f.box) for i, f in outcome.sightings], jpeg)
        public = _to_json(msgspec.structs.replace(outcome.result, version=VERSION))
        self._unit.publish(
            worker.link, worker.link.keys.results, worker.config.limits.results_kept, self.camera, public
        )
        self._emit(outcome.events)
        if run := setup.profile.run:
            line = outcome.result.as_picture(frame.page) if frame.still and not frame.live else outcome.result
            self._lines.setdefault(run, []).append(runs.Line(self.camera, frame.index, _to_json(line)))
        self.ledger.tally.finished += 1
        self._unit.after.append(partial(self._announce, verdicts, outcome, setup))

    def _announce(self, verdicts: Verdicts, outcome: Outcome, setup: Setup) -> None:
        frame, worker = verdicts.candidates.changes.frame, self._worker
        if setup.camera.zones:
            worker.metrics.expect(self.camera, setup.camera.zones)
        latency = worker.clock.now() - frame.received_at if frame.live else None
        worker.metrics.finished(outcome.result, outcome.events, latency)
        if frame.shown:
            min_face_px = setup.camera.min_face_px(frame.source_size[1], frame.live)
            Previews(worker.link).annotate(verdicts, outcome.result, min_face_px)

    def _paste(self, ticket: Ticket, frame: Frame, pixels: Pixels) -> Read | None:
        """Tracks reach beyond what changed, so they are followed on the changes since a whole frame."""
        assert ticket.crop
        _, top, _, bottom = ticket.crop
        canvas = self._canvases.get(self.camera)
        if ticket.crop == (0, 0, *frame.size):
            canvas = self._canvases[self.camera] = pixels(ticket.crop).copy()
            self.ledger.tally.needs_whole = False
        elif canvas is None or canvas.shape != frame.size[::-1]:
            self.ledger.tally.needs_whole = True
            return None
        elif bottom > top:
            crop(canvas, ticket.crop)[:] = pixels(ticket.crop)
        return partial(crop, canvas)

    def _end(self, ticket: Ticket, end: Ended) -> None:
        ledger = self.ledger
        if end.count <= ledger.tally.ends:
            return
        ledger.tally.ends = end.count
        self.close(end.reason)
        self._canvases.pop(self.camera, None)
        if ledger.state.last and not ledger.state.last.live:
            ledger.state = CameraState()  # the next file of this name numbers its tracks from 1 again
        dropped, ledger.dropped_since_end = ledger.dropped_since_end, 0
        run = self._step.attempt(self._unit, ticket, lambda setup: setup.profile.run)
        if isinstance(run, str) and run and end.reason == "ended":
            error = end.error or (f"{self.camera}: {dropped} frames could not be analysed" if dropped else "")
            self._lines.setdefault(run, []).append(runs.Line(self.camera, runs.END, error.encode()))

    def _emit(self, events: list[Event]) -> None:
        link, kept = self._worker.link, self._worker.config.limits.events_kept
        for event in events:
            public = _to_json(msgspec.structs.replace(event, version=VERSION))
            self._unit.publish(link, link.keys.events, kept, self.camera, public)
