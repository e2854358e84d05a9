"""One line that says how a run is going: redrawn on a terminal, and logged now and then elsewhere."""

import logging
import time

from facestream.runtime.run.output import ResultWriter
from facestream.runtime.worker import Worker
from facestream.transport.control.status import Areas, read_status

log = logging.getLogger(__name__)

_DRAW_SECONDS = 0.5
_LOG_SECONDS = 30.0


class Progress:
    def __init__(self, worker: Worker, writer: ResultWriter, on_terminal: bool) -> None:
        self._worker, self._writer = worker, writer
        self._shown_at, self._frames = time.monotonic(), 0
        self._areas: dict[str, Areas] = {}
        self._display = None
        if on_terminal:
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, markup=False, highlight=False)
            self._display = Live(
                "starting", console=console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._display.start(refresh=True)

    def update(self, live: bool) -> None:
        seconds = time.monotonic() - self._shown_at
        if seconds < (_DRAW_SECONDS if self._display else _LOG_SECONDS):
            return
        self._shown_at += seconds
        parts = [self._cameras()] if live else []
        if files := self._writer.frames:
            frames, done = sum(files.values()), len(self._writer.ended)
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
        cameras = [
            each for each in read_status(self._worker.link, self._areas).cameras if each.live and each.feeder
        ]
        up, rate = sum(each.state == "up" for each in cameras), sum(each.fps for each in cameras)
        finished, dropped = sum(each.finished for each in cameras), sum(each.dropped for each in cameras)
        frames = f"{finished:,} frames, {rate:,.0f} a second, {dropped:,} dropped"
        return f"{up} of {len(cameras)} cameras up, {frames}"
