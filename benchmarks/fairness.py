"""Recall by group, beside YuNet's: FairFace's validation faces as cameras see them, and WIDER's skin tones.

python -m benchmarks.fairness ../shared/data --peers FOLDER --fairface FOLDER --skin demographics_val.csv
"""

import argparse
import csv
import json
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import YuNet
from facestream import Detector
from facestream.detector.settings import DEFAULT_VIDEO_THRESHOLD
from facestream.detector.spots import as_spots, from_boxes
from facestream.evaluation.datasets import ANNOTATIONS, read_coco
from facestream.evaluation.measure import CURVE_THRESHOLD
from facestream.evaluation.scoring import Curve, fits
from training_data.fairface import SCENE_SIDES, read_groups, read_scenes, set_into

#: Scenes are made with faces of this side, and shrunk to between these.
FACE_PX, SEEN_PX = 64, (28, 56)
WIDER_FALSE = 22
#: Fitzpatrick grades, in pairs: the darkest have few faces.
TONES = {grade: " and ".join(pair) for pair in (("I", "II"), ("III", "IV"), ("V", "VI")) for grade in pair}


def as_a_camera_sees(scene, face_px, random):
    """Small, dimmer, a little blurred, noisy and compressed."""
    size = 2 * round(len(scene) * face_px / FACE_PX / 2)
    picture = cv2.resize(scene, (size, size), interpolation=cv2.INTER_AREA)
    picture = cv2.GaussianBlur(picture, None, random.uniform(0.3, 1.2)) * random.uniform(0.5, 1)
    picture = (
        (picture + random.normal(0, random.uniform(0, 4), (size, size, 1))).clip(0, 255).astype(np.uint8)
    )
    _, jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 80))))
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def finds_centre(find, picture):
    face = as_spots([len(picture) / 2, len(picture) / 2, len(picture) / SCENE_SIDES, 0])
    return fits(find(picture), face).any()


def print_table(title, detectors, found):
    print(f"\n| {title} | Faces |", " | ".join(detectors), "|\n" + "|---" * (2 + len(detectors)) + "|")
    recalls = {group: np.mean(rows, axis=0) for group, rows in found.items()}
    for group, row in recalls.items():
        print(f"| {group} | {len(found[group])} |", " | ".join(f"{each:.1%}" for each in row), "|")
    gaps = np.ptp(list(recalls.values()), axis=0)
    print("| Best less worst, in points | |", " | ".join(f"{100 * gap:.1f}" for gap in gaps), "|")


def as_in_video(detector):
    """Feed halves a frame before any network sees it."""

    def find(picture):
        half = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return from_boxes(2 * detector.detect(half).boxes)

    return find


def by_group(arguments, yunet):
    finders = {
        "facestream": as_in_video(Detector(12, DEFAULT_VIDEO_THRESHOLD, model=arguments.model)),
        "YuNet-n, half scale": as_in_video(yunet(1, 0.7)),
        "YuNet-n, full scale": lambda picture, peer=yunet(1, 0.7): from_boxes(peer.detect(picture).boxes),  # noqa: B008
    }
    scenes, found = read_scenes(arguments.data / "train/wider", FACE_PX, held_out=True), defaultdict(list)
    for group, paths in read_groups(arguments.fairface, "val").items():
        random = np.random.default_rng(0)  # every group gets the same scenes and damage
        for path in paths:
            scene = set_into(scenes[random.integers(len(scenes))], cv2.imread(str(path)))
            seed = np.random.default_rng(random.integers(1 << 32))
            picture = as_a_camera_sees(scene, random.uniform(*SEEN_PX), seed)
            found[group].append([finds_centre(find, picture) for find in finders.values()])
    print_table("FairFace's label", finders, found)


def by_skin_tone(arguments, yunet):
    detectors = {
        "facestream": Detector(threshold=CURVE_THRESHOLD, model=arguments.model),
        "YuNet-n, half scale": yunet(0.5, 0.5),
        "YuNet-n, full scale": yunet(1, 0.5),
    }
    labelled = read_coco(arguments.data / "test/wider")
    pictures = [(cv2.imread(str(path)), labels) for path, labels in labelled.items()]
    hits = []
    for detector in detectors.values():
        curve = Curve.of(
            (from_boxes(faces.boxes, faces.scores), labels.faces, labels.ignored)
            for image, labels in pictures
            for faces in [detector.detect(image)]
        )
        hits.append(curve.face_scores > curve.threshold_at(WIDER_FALSE))
    found = defaultdict(list)
    for tone, row in zip(
        skin_tones(arguments.data / "test/wider", arguments.skin), np.transpose(hits), strict=True
    ):
        if tone:
            found[tone].append(row)
    print_table("Perceived skin tone", detectors, dict(sorted(found.items())))


def skin_tones(folder, path):
    """The grade of each face to be found, or None. The table's index counts `iscrowd` faces too."""
    with path.open() as file:
        grades = {
            (Path(row["file"]).name, int(row["face"])): row["perceived_skin"] for row in csv.DictReader(file)
        }
    coco = json.loads((folder / ANNOTATIONS).read_text())
    for picture in coco["images"]:
        faces = [face for face in coco["annotations"] if face["image_id"] == picture["id"]]
        for index, face in enumerate(faces):
            if not face["iscrowd"]:
                yield TONES.get(grades.get((Path(picture["file_name"]).name, index)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="the folder of yunet_n_dynamic.onnx")
    parser.add_argument("--fairface", type=Path, required=True, help="has fair_face/ and the label tables")
    parser.add_argument("--skin", type=Path, required=True, help="WIDER FACE demographics' table for val")
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    yunet = partial(YuNet, arguments.peers / "yunet_n_dynamic.onnx")
    by_group(arguments, yunet)
    by_skin_tone(arguments, yunet)


if __name__ == "__main__":
    main()
