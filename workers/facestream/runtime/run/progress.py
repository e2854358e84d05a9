"""One line that says how a run is going: redrawn on a terminal, and logged now and then elsewhere."""

import logging
import time

from facestream.runtime.run.collector import Collector
from facestream.runtime.worker import Worker
from facestream.transport.control.records import read_arbitrate_records, read_feed_records

log = logging.getLogger(__name__)

_DRAW_SECONDS = 0.5
_LOG_SECONDS = 30.0


class Progress:
    def __init__(self, worker: Worker, collector: Collector, live: bool, on_terminal: bool) -> None:
        self._worker, self._collector, self._live = worker, collector, live
        self._shown_at, self._frames = time.monotonic(), 0
        self._display = None
        if on_terminal:
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, markup=False, highlight=False)
            self._display = Live(
                "starting", console=console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._display.start(refresh=True)

    def update(self) -> None:
        seconds = time.monotonic() - self._shown_at
        if seconds < (_DRAW_SECONDS if self._display else _LOG_SECONDS):
            return
        self._shown_at += seconds
        parts = [self._cameras()] if self._live else []
        if files := self._collector.frames:
            frames, done = sum(files.values()), len(self._collector.ended)
            rate, self._frames = (frames - self._frames) / seconds, frames
            parts.append(f"{done} of {len(files)} files done, {frames:,} frames, {rate:,.0f} a second")
        if self._display:
            self._display.update("; ".join(parts), refresh=True)
        else:
            log.info("%s", "; ".join(parts))

    def close(self) -> None:
        if self._display:
            self._display.stop()

    def _cameras(self) -> str:
        link, shards, now = self._worker.link, self._worker.layout.shards, self._worker.clock.now()
        gates = {
            name: gate
            for name, gate in read_feed_records(link, shards).items()
            if gate.live and gate.is_attended(now)
        }
        tallies = [tally for name, tally in read_arbitrate_records(link, shards).items() if name in gates]
        up = sum(gate.phase == "up" for gate in gates.values())
        drops = [gate.dropped for gate in gates.values()] + [tally.dropped for tally in tallies]
        dropped = sum(sum(counts.values()) for counts in drops)
        rate, finished = (
            sum(gate.finished_fps for gate in gates.values()),
            sum(tally.finished for tally in tallies),
        )
        return (
            f"{up} of {len(gates)} cameras up, {finished:,} frames, {rate:,.0f} a second, {dropped:,} dropped"
        )
