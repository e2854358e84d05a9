"""Where to put a camera: recall by a face's size and by the angle from which it is seen.

python -m benchmarks.placement FOLDER... --peers FOLDER

The faces are the large, clear ones that training holds out of the COCO folders, spoiled as a camera would.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.fairness import FACE_PX, as_a_camera_sees, as_in_video, finds_centre
from benchmarks.peers import YuNet
from facestream import Detector
from facestream.detector.settings import DEFAULT_VIDEO_THRESHOLD
from training_data.fairface import read_scenes

SIDES_PX = 16, 20, 24, 32, 48, 64
#: Angles are measured on faces of this side.
ANGLES_AT_PX = 40
#: A mean face's eyes, nose and corners of the mouth, in millimetres across, down and towards the camera.
MEAN_FACE = np.array([(-32, -36, 0), (32, -36, 0), (0, 0, 30), (-26, 33, 3), (26, 33, 3)], float)


def angles(points):
    """Degrees from which a face is seen, to either side and from above, by a distant camera."""
    across, down = np.linalg.lstsq(MEAN_FACE - MEAN_FACE.mean(axis=0), points - points.mean(axis=0))[0].T
    x, y, z = np.cross(across, down)
    return abs(np.degrees(np.arctan2(x, z))), np.degrees(np.arctan2(-y, np.hypot(x, z)))


def band(degrees, edges):
    index = np.searchsorted(edges, degrees)
    return (edges[index - 1], edges[index]) if 0 < index < len(edges) else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--peers", type=Path, required=True, help="the folder of yunet_n_dynamic.onnx")
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    yunet, random = YuNet(arguments.peers / "yunet_n_dynamic.onnx", 1), np.random.default_rng(0)
    find = as_in_video(Detector(12, DEFAULT_VIDEO_THRESHOLD, model=arguments.model))
    found = defaultdict(lambda: defaultdict(list))

    def is_found(scene, side_px=ANGLES_AT_PX):
        return finds_centre(find, as_a_camera_sees(scene, side_px, random))

    for scene in (each for folder in arguments.folders for each in read_scenes(folder, FACE_PX, True)):
        for side_px in SIDES_PX:
            found["Side of the face, px"][side_px,].append(is_found(scene, side_px))
        for tilt in 15, 30, 45:
            turn = cv2.getRotationMatrix2D((len(scene) / 2,) * 2, tilt * random.choice((-1, 1)), 1)
            tilted = cv2.warpAffine(scene, turn, scene.shape[:2], borderMode=cv2.BORDER_REFLECT)
            found["Camera tilted sideways, degrees"][tilt,].append(is_found(tilted))
        margin = len(scene) // 5  # leaves the neighbours out
        score, points = yunet.landmarks(scene[margin:-margin, margin:-margin])
        if score > 0.5:
            aside, above = angles(points)
            found["Seen from the side, degrees"][band(aside, (0, 30, 50, 70, 180))].append(is_found(scene))
            found["Seen from above, degrees"][band(above, (-15, 15, 30, 45, 90))].append(is_found(scene))
    for title, rows in found.items():
        print(f"\n| {title} | Faces | Recall |\n|---|---|---|")
        for key in sorted(filter(None, rows)):
            print(f"| {' to '.join(map(str, key))} | {len(rows[key])} | {np.mean(rows[key]):.0%} |")


if __name__ == "__main__":
    main()
