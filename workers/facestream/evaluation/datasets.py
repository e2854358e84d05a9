"""Labelled data on disk: COCO folders of pictures, and clips with a line of labels a frame."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from facestream.detector.grey import Floats
from facestream.detector.spots import from_boxes
from facestream.errors import SourceError

ANNOTATIONS = "annotations.json"
HELD_OUT_ONE_IN = 10

_Length = Annotated[float, msgspec.Meta(ge=0)]


class _Box(msgspec.Struct):
    bbox: tuple[float, float, _Length, _Length]
    iscrowd: int | bool = 0
    image_id: int | str = 0
    blur: int = 0  # WIDER FACE's grades, 0 to 2
    occlusion: int = 0
    scores: list[float] = []  # of the models that labelled it


class _Picture(msgspec.Struct):
    id: int | str
    file_name: str


class _Coco(msgspec.Struct):
    images: list[_Picture]
    annotations: list[_Box] = msgspec.field(default_factory=list)


class _Line(msgspec.Struct):
    frame: int
    faces: list[_Box]


@dataclass(frozen=True)
class Labels:
    faces: Floats  # spots
    ignored: Floats  # spots: faces too small or too hidden to ask for
    blurred: NDArray[np.bool_]  # for each face, whether it is graded as heavily so
    hidden: NDArray[np.bool_]
    certainty: Floats  # for each face, the mean score of the models that labelled it, or 1


def read_coco(folder: Path) -> dict[Path, Labels]:
    """The labels of each picture in a folder that has `annotations.json`."""
    path = folder / ANNOTATIONS
    try:
        coco = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Coco)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise SourceError(f"{path}: not COCO annotations: {error}") from None
    if not coco.images:
        raise SourceError(f"{path}: lists no pictures")
    boxes = defaultdict(list)
    for box in coco.annotations:
        boxes[box.image_id].append(box)
    if strays := boxes.keys() - {picture.id for picture in coco.images}:
        raise SourceError(f"{path}: an annotation has the image_id {strays.pop()!r}, which no picture has")
    # COCO's own sets name a picture within images/; other tools name it from the folder's top.
    return {
        folder / ("" if (folder / picture.file_name).exists() else "images") / picture.file_name: labels_of(
            boxes[picture.id]
        )
        for picture in coco.images
    }


def is_held_out(path: Path) -> bool:
    """Whether training leaves a picture out. Going by name, no run learns what another was calibrated on."""
    return zlib.crc32(path.stem.encode()) % HELD_OUT_ONE_IN == 0


def find_clips(path: Path) -> list[Path]:
    """A clip itself, or the files of a folder that have labels beside them."""
    if not path.is_dir():
        return [path]
    labels = set(path.glob("*.jsonl"))
    clips = sorted(
        file for file in path.iterdir() if file not in labels and file.with_suffix(".jsonl") in labels
    )
    if not clips:
        raise SourceError(f"{path}: has neither {ANNOTATIONS} nor a clip with a .jsonl of labels beside it")
    return clips


def read_clip_labels(clip: Path) -> dict[int, Labels]:
    """The labels of each frame, from the `.jsonl` file beside a clip."""
    path = clip.with_suffix(".jsonl")
    try:
        lines = msgspec.json.Decoder(_Line).decode_lines(path.read_text("utf-8-sig"))
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise SourceError(f"{path}: not a clip's labels: {error}") from None
    return {line.frame: labels_of(line.faces) for line in lines}


def labels_of(boxes: Sequence[_Box] = ()) -> Labels:
    boxes = [box for box in boxes if box.bbox[2] and box.bbox[3]]
    faces = [box for box in boxes if not box.iscrowd]
    return Labels(
        from_boxes([box.bbox for box in faces]),
        from_boxes([box.bbox for box in boxes if box.iscrowd]),
        np.array([box.blur >= 2 for box in faces], bool),
        np.array([box.occlusion >= 2 for box in faces], bool),
        np.array([fmean(box.scores or [1]) for box in faces], np.float32),
    )
