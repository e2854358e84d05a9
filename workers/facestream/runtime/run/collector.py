"""Gathers a run's results, writes them as lines, and knows when its files are done."""

import logging
import os
import threading
from collections.abc import Collection
from typing import BinaryIO

from facestream.errors import FacestreamError
from facestream.runtime.worker import RETRY_SECONDS, Worker
from facestream.transport.connection.link import TROUBLE
from facestream.transport.connection.reader import Bell
from facestream.transport.control.runs import END, Line, LineReader

log = logging.getLogger(__name__)


class Collector(threading.Thread):
    """A thread, because whoever reads the output may keep it waiting. The files then wait too."""

    def __init__(self, worker: Worker, files: Collection[str], output: BinaryIO | None, live: bool) -> None:
        super().__init__(name="collector", daemon=True)
        #: For each file, the number of its lines that have been written.
        self.frames = dict.fromkeys(files, 0)
        #: For each file that is done, why it failed, or nothing.
        self.ended: dict[str, str] = {}
        self._worker, self._output = worker, output
        self._finishing, self._bell = threading.Event(), Bell()
        public = live and output is not None
        self._reader = LineReader(
            worker.link, worker.layout, worker.member.run, self._bell, files=bool(files), public=public
        )

    def run(self) -> None:
        while not self._finishing.is_set():
            try:
                for lines in self._reader.read(60):
                    self._write(lines)
            except TROUBLE:  # the heartbeat reports it
                self._reader.reset()
                self._finishing.wait(RETRY_SECONDS)
            except BrokenPipeError:  # as after `| head`: nobody wants more
                return self._worker.stop()
            except OSError as error:
                return self._worker.stop(FacestreamError(f"cannot write the results: {error.strerror}"))

    def finish(self) -> None:
        self._finishing.set()
        self._bell.ring()
        self.join(1)

    def _write(self, lines: list[Line]) -> None:
        texts, ends = [], {}
        for camera, frame, text in lines:
            if frame is None:
                if camera not in self.frames:
                    texts.append(text)
            elif frame == END:
                ends[camera] = text.decode()
            # If Redis loses its data, a file starts again from its first frame.
            elif frame >= self.frames[camera]:
                self.frames[camera] = frame + 1
                texts.append(text)
        if self._output and texts:
            # Unbuffered, so that this thread holds no lock if the process exits while it waits.
            unwritten = memoryview(b"\n".join(texts) + b"\n")
            while unwritten:
                unwritten = unwritten[os.write(self._output.fileno(), unwritten) :]
        if ends:
            self.ended = ends | self.ended
            self._worker.bell.ring()
