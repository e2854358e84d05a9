"""The detector, run over labelled folders and clips."""

from pathlib import Path

from facestream import sources
from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.grey import Floats
from facestream.detector.spots import from_boxes
from facestream.evaluation.clips import score_clip
from facestream.evaluation.datasets import read_clip_labels, read_coco
from facestream.evaluation.scoring import Curve
from facestream.offline.replay import replay, search_picture
from facestream.sources.pictures import Picture
from facestream.stages.messages import Result

#: A threshold that gives the whole curve.
CURVE_THRESHOLD = 0.01


def measure_pictures(folder: Path, camera: Camera, cascade: Cascade) -> Curve:
    camera = camera.model_copy(update={"threshold": min(camera.picture_threshold, CURVE_THRESHOLD)})
    return Curve.of(
        (spots_of(search_picture(Picture(path), camera, cascade)), labels.faces, labels.ignored)
        for path, labels in read_coco(folder).items()
    )


def measure_clip(clip: Path, camera: Camera, cascade: Cascade) -> Curve:
    labels = read_clip_labels(clip)
    camera = camera.model_copy(update={"source": str(clip.absolute())})
    results = (step.outcome.result for step in replay(sources.read(camera), clip.stem, camera, cascade))
    return score_clip(((result.frame, spots_of(result)) for result in results), labels)


def spots_of(result: Result) -> Floats:
    return from_boxes([face.box for face in result.faces], [face.score for face in result.faces])
