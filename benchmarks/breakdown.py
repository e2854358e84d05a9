"""Which faces are missed, and by which network: recall by size, brightness and pose.

python -m benchmarks.breakdown ../shared/data
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np

from facestream import Detector
from facestream.detector.grey import to_grey
from facestream.detector.spots import SCORE, SIDE, as_spots, from_boxes, to_box
from facestream.evaluation.datasets import ANNOTATIONS, is_held_out, read_coco
from facestream.evaluation.measure import CURVE_THRESHOLD
from facestream.evaluation.scoring import Curve, fits


def survey(labelled, detector):
    """The curve, each face's brightness, and for each gate the faces that have a window past it."""
    cascade = detector.cascade
    outcomes, brightness, passed = [], [], {name: [] for name in cascade.model.manifest.gates}
    for path, labels in labelled.items():
        image = cv2.imread(str(path))
        grey = to_grey(image)
        cascade.trace = []
        faces = detector.detect(image)
        outcomes.append((from_boxes(faces.boxes, faces.scores), labels.faces, labels.ignored))
        for spot in labels.faces.tolist():
            x, y, width, height = map(round, to_box(*spot[:3], *grey.shape[::-1]))
            brightness.append(grey[y : y + height, x : x + width].mean())
        for name, gate in cascade.model.manifest.gates.items():
            spots = np.concatenate(
                [as_spots(), *(seen for network, seen in cascade.trace if network == name)]
            )
            passed[name] += fits(spots[spots[:, SCORE] >= gate], labels.faces).any(axis=0).tolist()
    return Curve.of(outcomes), np.array(brightness), passed


def print_groups(title, curve, groups):
    false = round(curve.pictures / 10)
    found = curve.face_scores > curve.threshold_at(false)
    print(f"\n| {title}, at {false} false | Faces | Recall |\n|---|---|---|")
    for name, members in {"All": np.ones(len(found), bool), **groups}.items():
        print(f"| {name} | {members.sum()} | {found[members].mean():.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()

    labelled = read_coco(arguments.data / "test/wider")
    detector = Detector(threshold=CURVE_THRESHOLD, model=arguments.model)
    curve, brightness, passed = survey(labelled, detector)
    sides = np.concatenate([labels.faces[:, SIDE] for labels in labelled.values()])
    thirds = np.argsort(np.argsort(brightness)) * 3 // len(brightness)
    groups = {f"Side {a} to {b} px": (sides >= a) & (sides < b) for a, b in ((24, 32), (32, 48), (48, 96))}
    groups["Side over 96 px"] = sides >= 96
    groups |= {
        f"{name} third": thirds == index for index, name in enumerate(("Darkest", "Middle", "Brightest"))
    }
    print_groups("test/wider", curve, groups)
    print(
        "\nFaces with a window past each gate:",
        *(f"{name} {np.mean(each):.1%}" for name, each in passed.items()),
    )

    # Only the training pictures are graded for pose, so this part uses those that training holds out.
    folder = arguments.data / "train/wider"
    held_out = {path: labels for path, labels in read_coco(folder).items() if is_held_out(path)}
    coco = json.loads((folder / ANNOTATIONS).read_text())
    ids = {folder / picture["file_name"]: picture["id"] for picture in coco["images"]}
    order = {ids[path]: rank for rank, path in enumerate(held_out)}
    faces = [face for face in coco["annotations"] if face["image_id"] in order and not face["iscrowd"]]
    faces.sort(key=lambda face: order[face["image_id"]])
    pose, occlusion, blur = (np.array([face[key] for face in faces]) for key in ("pose", "occlusion", "blur"))
    groups = {
        "Typical pose, not hidden": (pose == 0) & (occlusion == 0),
        "Atypical pose": pose == 1,
        "Partly hidden": occlusion == 1,
        "Mostly hidden": occlusion == 2,
        "Heavily blurred": blur == 2,
    }
    curve, _, _ = survey(held_out, Detector(16, CURVE_THRESHOLD, model=arguments.model))
    print_groups("Held-out train/wider, faces from 16 px", curve, groups)


if __name__ == "__main__":
    main()
