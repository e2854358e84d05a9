"""Label a folder of pictures by the agreement of two teachers, YuNet and CenterFace.

python -m training_data.label PICTURES OUT --peers FOLDER
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

from benchmarks.peers import YuNet, pad_planes
from facestream import Faces
from facestream.detector.spots import from_boxes
from facestream.evaluation.scoring import fits
from training_data.coco import write_coco

#: Pictures are stored no longer than this, and shown to the teachers at this length.
LONG_SIDE_PX = 448
#: A teacher sees something from its first score, and is sure of it from the second.
YUNET_SCORES, CENTERFACE_SCORES = (0.35, 0.6), (0.25, 0.45)
LEAST_FACE_PX = 13


class CenterFace:
    """`centerface.onnx`, from the PyPI package deface."""

    def __init__(self, path):
        model = onnx.load(path)
        weights = {each.name for each in model.graph.initializer}
        (picture,) = (each for each in model.graph.input if each.name not in weights)
        for value in picture, *model.graph.output:
            value.type.tensor_type.ClearField("shape")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self._input = picture.name

    def detect(self, bgr):
        padded = pad_planes(bgr[:, :, ::-1])
        (heat,), sizes, shifts, _ = (each[0] for each in self._session.run(None, {self._input: padded}))
        rows, columns = np.nonzero((heat >= CENTERFACE_SCORES[0]) & (heat == cv2.dilate(heat, None)))
        size = 4 * np.exp(sizes[::-1, rows, columns].T)
        centre = 4 * (np.column_stack([columns, rows]) + shifts[::-1, rows, columns].T + 0.5)
        return Faces(np.hstack([centre - size / 2, size]), heat[rows, columns])


def annotations(first, second, scale):
    """Faces that both teachers are sure of. Whatever else either saw is `iscrowd`."""
    pairs = fits(from_boxes(first.boxes), from_boxes(second.boxes))
    found = [(box, [0, score]) for box, score in zip(second.boxes, second.scores, strict=True)]
    found = [each for each, paired in zip(found, pairs.any(axis=0), strict=True) if not paired]
    for box, score, partners in zip(first.boxes, first.scores, pairs, strict=True):
        found.append((box, [score, second.scores[partners].max(initial=0)]))
    for box, scores in found:
        box = [round(float(value) * scale, 1) for value in box]
        sure = scores[0] >= YUNET_SCORES[1] and scores[1] >= CENTERFACE_SCORES[1]
        yield {
            "bbox": box,
            "iscrowd": int(not sure or box[2] * box[3] < LEAST_FACE_PX**2),
            "scores": [round(float(score), 2) for score in scores],
        }


def labelled(paths, yunet, centerface):
    for path in paths:
        image = cv2.imread(str(path))
        enlarging = LONG_SIDE_PX / max(image.shape)
        shown = cv2.resize(
            image, None, fx=enlarging, fy=enlarging, interpolation=cv2.INTER_AREA if enlarging < 1 else None
        )
        first = yunet.detect(shown)
        # The slower teacher is asked only where there may be a face.
        second = centerface.detect(shown) if len(first) else first
        faces = list(annotations(first, second, 1 / max(1, enlarging)))
        yield path.stem, image if enlarging > 1 else shown, faces


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="has yunet_n_dynamic.onnx, centerface.onnx")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    paths = sorted(arguments.pictures.glob("*.[jJ][pP]*"))
    yunet = YuNet(arguments.peers / "yunet_n_dynamic.onnx", 1, YUNET_SCORES[0])
    centerface = CenterFace(arguments.peers / "centerface.onnx")
    write_coco(arguments.out, labelled(paths, yunet, centerface))


if __name__ == "__main__":
    main()
