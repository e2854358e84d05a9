"""Gathers a run's results, writes them as lines, and knows when its files are done."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import BinaryIO

from facestream.config import Camera
from facestream.errors import FacestreamError
from facestream.runtime.worker import RETRY_SECONDS, Worker
from facestream.transport.connection.link import TROUBLE
from facestream.transport.connection.reader import Bell
from facestream.transport.control.runs import END, Line, LineReader


class ResultWriter(threading.Thread):
    """A thread, because whoever reads the output may keep it waiting. The files then wait too."""

    def __init__(
        self, worker: Worker, output: BinaryIO | None, is_wanted: Callable[[str], bool] | None, *, files: bool
    ) -> None:
        """`is_wanted` chooses among live cameras, if there can be any. `files`: there can be files."""
        super().__init__(name="writer", daemon=True)
        #: For each file, the number of its lines that have been written.
        self.frames: dict[str, int] = {}
        #: For each file that is done, why it failed, or nothing.
        self.ended: dict[str, str] = {}
        self._worker, self._output, self._is_wanted = worker, output, is_wanted
        self._sources: dict[str, str | None] = {}
        self._restarting: set[str] = set()
        self._finishing, self._bell, self._lock = threading.Event(), Bell(), threading.Lock()
        public = bool(output and is_wanted)
        self._reader = LineReader(
            worker.link, worker.layout, worker.member.run, self._bell, files=files, public=public
        )

    @property
    def is_done(self) -> bool:
        return self._sources.keys() <= self.ended.keys()

    def expect(self, cameras: Mapping[str, Camera]) -> None:
        """These are the run's cameras from now on."""
        sources = {name: camera.source_key for name, camera in cameras.items() if not camera.live}
        with self._lock:
            new = {name for name in sources if sources[name] != self._sources.get(name)}
            self._sources, self._restarting = dict(sources), self._restarting | new
            kept = {
                name: count for name, count in self.frames.items() if name in sources or name not in cameras
            }
            self.frames = dict.fromkeys(sources, 0) | kept
            self.ended = {name: error for name, error in self.ended.items() if name not in new}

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
        with self._lock:
            for camera, frame, text in lines:
                if frame is None:
                    if camera not in self.frames and self._is_wanted and self._is_wanted(camera):
                        texts.append(text)
                elif frame == END:
                    ends[camera] = text.decode()
                elif camera in self.frames and self._is_new(camera, frame):
                    texts.append(text)
        if self._output and texts:
            # Unbuffered, so that this thread holds no lock if the process exits while it waits.
            unwritten = memoryview(b"\n".join(texts) + b"\n")
            while unwritten:
                unwritten = unwritten[os.write(self._output.fileno(), unwritten) :]
        if ends:
            with self._lock:
                self.ended = ends | self.ended
            self._worker.bell.ring()

    def _is_new(self, camera: str, frame: int) -> bool:
        """If Redis loses its data, a file starts again from its first frame, and its lines come twice."""
        if frame == 0 and camera in self._restarting:  # another file under the same name
            self._restarting.remove(camera)
        elif frame < self.frames[camera]:
            return False
        self.frames[camera] = frame + 1
        return True
