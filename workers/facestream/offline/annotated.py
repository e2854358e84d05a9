"""The pictures and videos that `detect --draw` writes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from facestream.config import Camera
from facestream.detector.grey import Image
from facestream.errors import SettingError
from facestream.offline.drawing import annotate
from facestream.stages.messages import Face

if TYPE_CHECKING:
    from facestream.offline.video_writer import VideoWriter

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")


class Drawings:
    """Gives each input its own output in a folder, or a single input the one file named."""

    def __init__(
        self, out: Path, inputs: Sequence[Path | str], option: str = "--draw", camera: Camera | None = None
    ) -> None:
        """With `camera`, its masks and zones are drawn too."""
        self._camera = camera
        self._out, self._named = out, f"{option} {out}"
        paths = [Path(path) for path in inputs]
        self._folders = {path for path in paths if path.is_dir()}
        self._resolved_folders = {folder.resolve() for folder in self._folders}
        links = [path for folder in self._folders for path in folder.rglob("*") if path.is_symlink()]
        self._inputs = {_identity(path) for path in paths + links} - {None}
        self._is_new = not out.exists()  # and so holds no input, wherever it lies
        self._written: set[str] = set()
        self._repeats: Counter[Path] = Counter()
        file_name = out.suffix.lower() in _PICTURE_SUFFIXES + _VIDEO_SUFFIXES and not out.is_dir()
        self._single = file_name and option == "--draw"  # --explain writes several files for one input
        if self._single and (len(paths) > 1 or self._folders):
            raise SettingError(f"{self._named}: name a folder, since there is more than one input")
        for path in paths if option != "--save" else ():
            self._protect(out if self._single or path.is_dir() else out / path.name)

    def picture(self, source: Path | str, picture: Image, faces: Sequence[Face]) -> Path:
        target = self._target(Path(source), _PICTURE_SUFFIXES)
        self._protect(target, Path(source))
        return _write(target, annotate(picture, faces, self._camera))

    def named(self, name: str, picture: Image) -> Path:
        """A picture that comes from no file, under a name that may hold any character."""
        stem = re.sub(r"[^\w ()+,=@'-]", "_", name).encode()[:200].decode(errors="ignore")
        return _write(self._target(Path(f"{stem}.jpg"), _PICTURE_SUFFIXES), picture)

    @contextmanager
    def video(self, source: Path | str) -> Iterator["VideoWriter"]:
        from facestream.offline.video_writer import VideoWriter

        target = self._target(Path(source), _VIDEO_SUFFIXES)
        self._protect(target, Path(source))
        with _writing(target):
            writer = VideoWriter(target, self._camera)
        try:
            yield writer
        finally:
            writer.close()

    def _target(self, source: Path, suffixes: tuple[str, ...]) -> Path:
        if self._single:
            if self._out.suffix.lower() not in suffixes:
                raise SettingError(f"{self._named}: for {source} it should end in {', '.join(suffixes)}")
            return self._out
        # `.` is among the parents of `../a.jpg`, which does not lie in it.
        above = (folder for folder in reversed(source.parents) if folder in self._folders)
        top = next((each for each in above if ".." not in source.relative_to(each).parts), source.parent)
        first = self._out / source.relative_to(top)
        if first.suffix.lower() not in suffixes:
            first = first.with_suffix(suffixes[0])
        target = first
        # Folded, because on macOS A.jpg and a.jpg are one file.
        while str(target).casefold() in self._written:
            self._repeats[first] += 1
            target = first.with_stem(f"{first.stem}-{self._repeats[first] + 1}")
        self._written.add(str(target).casefold())
        self._protect(target)
        return target

    def _protect(self, target: Path, source: Path | None = None) -> None:
        identity = _identity(target)
        if identity and (identity in self._inputs or (source and identity == _identity(source))):
            raise SettingError(f"{self._named}: would overwrite the input {target}; name another place")
        if self._is_new:
            return
        # A link at the target itself is replaced, so only where its folder leads matters.
        folder = (target if target.is_dir() else target.parent).resolve()
        if not self._resolved_folders.isdisjoint((folder, *folder.parents)):
            raise SettingError(
                f"{self._named}: lies among the inputs; name a new folder, or one outside them"
            )


def _write(target: Path, picture: Image) -> Path:
    with _writing(target):
        encoded, content = cv2.imencode(target.suffix.lower(), picture)
        if not encoded:
            raise SettingError(f"{target}: the picture is too large for this format")
        target.write_bytes(content.data)
    return target


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A file left here may be a link to an input, so replace it and never write through it.
        target.unlink(missing_ok=True)
        yield
    except OSError as error:
        raise SettingError(f"cannot write {error.filename or target}: {error.strerror}") from None
