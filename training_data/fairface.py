"""FairFace's tight crops, each set into a scene in place of somebody's head.

python -m training_data.fairface FAIRFACE WIDER_TRAIN OUT --peers FOLDER
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import YuNet
from facestream.detector.spots import SIDE, from_boxes
from facestream.evaluation.datasets import is_held_out, read_coco
from training_data.coco import write_coco

#: A scene is this many sides of its face across, which training takes for a crop.
SCENE_SIDES = 3.4
#: The centre and side of the median face, as shares of a FairFace crop's width.
USUAL_FACE = 0.5, 0.445, 0.885
#: The face's side in the training folder, and the faces taken of each group.
TRAINING_FACE_PX, FACES_A_GROUP = 30, 2000


def read_groups(folder, split):
    """The paths of each group's pictures, in `train` or `val`."""
    groups = {}
    with (folder / f"fairface_label_{split}.csv").open() as file:
        for row in csv.DictReader(file):
            groups.setdefault(row["race"], []).append(folder / "fair_face" / row["file"])
    return {name: [path for path in paths if path.exists()] for name, paths in sorted(groups.items())}


def read_scenes(folder, face_px, held_out):
    """Squares around the large, clear faces of a COCO folder, scaled to give each a side of `face_px`."""
    scenes = []
    for path, labels in read_coco(folder).items():
        clear = labels.faces[~labels.hidden & ~labels.blurred & (labels.faces[:, SIDE] >= 28)]
        if is_held_out(path) == held_out and len(clear):
            image = cv2.imread(str(path))
            for x, y, side, _ in clear.tolist():
                square = cv2.getRectSubPix(image, (round(SCENE_SIDES * side),) * 2, (x, y))
                size = (round(SCENE_SIDES * face_px),) * 2
                scenes.append(cv2.resize(square, size, interpolation=cv2.INTER_AREA))
    return scenes


def set_into(scene, crop, face=USUAL_FACE):
    """The scene with the crop's head over its own. `face` is where the face lies in the crop."""
    length = len(scene)
    width = round(length / SCENE_SIDES / face[2])
    head = cv2.resize(crop, (width, width), interpolation=cv2.INTER_AREA)
    ramp = np.linspace(-1, 1, width, dtype=np.float32) ** 4
    opacity = np.clip(5 * (1 - (ramp + ramp[:, None]) ** 0.25), 0, 1)
    move = np.array(
        [[1, 0, round(length / 2 - face[0] * width)], [0, 1, round(length / 2 - face[1] * width)]]
    )
    layer, alpha = (cv2.warpAffine(each, move.astype(float), (length, length)) for each in (head, opacity))
    return cv2.blendLinear(layer, scene, alpha, 1 - alpha)


def locate(crop, yunet):
    """Where the crop's face is. One that the teacher misses is kept, so that its bias is not learnt."""
    padded = cv2.copyMakeBorder(cv2.resize(crop, (56, 56), interpolation=cv2.INTER_AREA), *[20] * 4, 0)
    for x, y, side, _ in from_boxes(yunet.detect(padded).boxes).tolist():
        face = (x - 20) / 56, (y - 20) / 56, side / 56
        if np.abs(np.subtract(face, USUAL_FACE)).max() < 0.2:
            return face
    return USUAL_FACE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="the folder of yunet_n_dynamic.onnx")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    yunet = YuNet(arguments.peers / "yunet_n_dynamic.onnx", 1, 0.3)
    scenes, random = read_scenes(arguments.scenes, TRAINING_FACE_PX, False), np.random.default_rng(0)
    corner = (len(scenes[0]) - TRAINING_FACE_PX) / 2
    label = {"bbox": [corner, corner, TRAINING_FACE_PX, TRAINING_FACE_PX], "iscrowd": 0}

    def pictures():
        for group, paths in read_groups(arguments.fairface, "train").items():
            # The other folders have fewest dark faces.
            for path in paths if group in ("Black", "Indian") else paths[:FACES_A_GROUP]:
                crop = cv2.imread(str(path))
                yield (
                    path.stem,
                    set_into(scenes[random.integers(len(scenes))], crop, locate(crop, yunet)),
                    [label],
                )

    write_coco(arguments.out, pictures())


if __name__ == "__main__":
    main()
