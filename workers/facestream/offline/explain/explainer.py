"""The files that `detect --explain` writes: for each input a drawing, and its records as JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.model import COARSE, FIRST
from facestream.errors import SettingError
from facestream.offline.annotated import Drawings
from facestream.offline.explain.figure import frame_figure, picture_figure
from facestream.offline.explain.record import Record, take_looks
from facestream.offline.replay import Step
from facestream.sources.pictures import Picture
from facestream.stages import tiles
from facestream.stages.messages import Result


class Explainer:
    def __init__(self, folder: Path, inputs: Sequence[str], cascade: Cascade) -> None:
        if folder.is_file():
            raise SettingError(f"--explain {folder}: name a folder")
        self._drawings = Drawings(folder, inputs, option="--explain")
        self._cascade = cascade
        cascade.trace = []

    def picture(self, picture: Picture, result: Result, camera: Camera) -> None:
        record = Record(0, take_looks(self._cascade, camera.picture_threshold, 1), result.faces)
        scales = self._cascade.scales(*picture.size, camera.min_face_px(picture.size[1], live=False))
        face_px = (COARSE if self._cascade.method.scan == "guided" else FIRST).face_px
        drawn = self._drawings.picture(
            picture.source, picture_figure(picture.colour(), record, scales, face_px), []
        )
        _records_beside(drawn).write_bytes(msgspec.json.encode(record) + b"\n")

    def video(self, source: str, steps: Iterable[Step], camera: Camera) -> Iterator[Step]:
        """Pass the steps on, and draw each."""
        with self._drawings.video(source) as video, _records_beside(video.path).open("wb") as records:
            motion = tiles.Motion()
            for step in steps:
                changes, result = step.verdicts.candidates.changes, step.outcome.result
                scale = step.shot.size[0] / changes.frame.size[0]
                moved = motion.step(step.shot.grey(1 / scale))
                left, top, right, bottom = (round(edge * scale) for edge in changes.region or (0, 0, 0, 0))
                record = Record(
                    result.frame,
                    take_looks(self._cascade, camera.video_threshold, scale),
                    result.faces,
                    result.time,
                    round(tiles.marked_share(moved), 4),
                    changes.region and (left, top, right, bottom),
                    step.lost_tracks,
                )
                records.write(msgspec.json.encode(record) + b"\n")
                video.add(frame_figure(step.shot.colour(), record, changes, moved), [], step.shot.time)
                yield step


def _records_beside(drawing: Path) -> Path:
    return drawing.with_name(f"{drawing.name}.jsonl")
