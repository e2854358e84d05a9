"""Files and folders, each as one camera's frames."""

import itertools
import math
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from facestream.config import Camera
from facestream.config.times import time_in_name
from facestream.errors import SourceError
from facestream.sources.pictures import Picture, is_picture
from facestream.sources.shot import OnDamage, Shot, path_label

#: What counts as video in a folder. A file that is named by itself may have any suffix.
_VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".flv", ".asf"}
_VIDEO_SUFFIXES |= {".wmv", ".mpg", ".mpeg", ".ps", ".3gp", ".dav", ".264", ".h264", ".265", ".h265", ".hevc"}
_VIDEO_SUFFIXES |= {".mjpg", ".mjpeg", ".vob", ".m2v", ".mod", ".tod", ".mxf", ".ogv", ".3g2", ".f4v", ".dv"}


def read(
    camera: Camera,
    stop: threading.Event | None = None,
    on_damage: OnDamage = lambda message: None,
    on_bad_file: OnDamage | None = None,
) -> Iterator[Shot]:
    """Every frame of a file or folder, timed from the first.

    Raises SourceError, also after the last good frame of a file that is cut short. In a folder, a bad file
    costs only itself, and is told to `on_bad_file`, or else counts as damage.
    """
    stop, on_bad_file = stop or threading.Event(), on_bad_file or on_damage
    source = camera.source or ""
    is_folder = os.path.isdir(source)  # noqa: PTH112 (never raises)
    indices, end_seconds, first_start, last_start = itertools.count(), 0.0, 0.0, math.inf
    for path, start in _files(camera, on_bad_file) if is_folder else [(source, _start(source, camera))]:
        if stop.is_set():
            return
        if start is not None:
            if start < last_start:  # the first video, or the first picture
                first_start = start - end_seconds
            # The pause between two recordings passes in video time too.
            end_seconds, last_start = max(end_seconds, start - first_start), start
        offset, last_seconds = end_seconds, 0.0
        try:
            for shot in _read_file(path, camera, stop, on_damage):
                seconds, shot.index, shot.time = shot.time, next(indices), round(offset + shot.time, 6)
                if start is not None:
                    shot.at = start + seconds
                elif camera.start and camera.is_dated:
                    shot.at = camera.start.timestamp() + shot.time
                end_seconds = offset + seconds + (seconds - last_seconds or 1 / camera.fps)
                last_seconds = seconds
                yield shot
        except SourceError as error:
            if not is_folder:
                raise
            on_bad_file(str(error))
    if is_folder and not next(indices) and not stop.is_set():
        raise SourceError(f"{path_label(source)}: no picture or video in this folder could be read")


def read_looped(camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Iterator[Shot]:
    start, indices = 0.0, itertools.count()
    while not stop.is_set():
        count, last = 0, 0.0
        for shot in read(camera, stop, on_damage):
            count, last = count + 1, shot.time
            shot.index, shot.time = next(indices), round(start + last, 6)
            yield shot
        start += last * count / (count - 1) if last else 1 / camera.fps


def _files(camera: Camera, on_bad_file: OnDamage) -> list[tuple[str, float | None]]:
    """A folder's files and their starts, in order.

    Pictures go last, so that a recorder's thumbnails change neither the videos' times nor their tracks.
    """

    def on_error(error: OSError) -> None:
        on_bad_file(f"{path_label(error.filename)}: {error.strerror}")

    paths = []
    for parent, folders, names in os.walk(camera.source or "", onerror=on_error):
        folders[:] = [name for name in folders if not name.startswith(".")]
        wanted = (name for name in names if is_picture(name) or Path(name).suffix.lower() in _VIDEO_SUFFIXES)
        paths += [Path(parent, name) for name in wanted if not name.startswith(".")]
    paths.sort(key=lambda path: [_natural(part) for part in path.parts])
    files = [(str(path), _start(str(path), camera)) for path in paths]
    return sorted(files, key=lambda file: (is_picture(file[0]), file[1] or 0))


def _start(path: str, camera: Camera) -> float | None:
    """The time in the file's name, if that is where the settings look for it."""
    if not camera.start_pattern or camera.start or not camera.is_dated:
        return None
    if (seconds := time_in_name(path, camera.start_pattern)) is None:
        raise SourceError(f"{path_label(path)}: its name holds no time like {camera.start_pattern}")
    return seconds


def _read_file(path: str, camera: Camera, stop: threading.Event, on_damage: OnDamage) -> Iterator[Shot]:
    """Timed from the file's own start. Pictures come decoded, so that their damage is the source's error."""
    if not is_picture(path):
        from facestream.sources.video import read_file

        yield from read_file(path, camera, stop, on_damage)
        return
    seconds = 0.0
    for page in Picture(path, camera).pages():
        page.time = seconds
        seconds += page.duration_seconds or 1 / camera.fps
        yield page


def _natural(name: str) -> list[str | int]:
    """Sorts 2.jpg before 10.jpg."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
