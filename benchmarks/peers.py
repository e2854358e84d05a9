"""The detectors that we are measured against, each on one thread, from decoded pixels to boxes."""

from pathlib import Path

import cv2
import numpy as np

from facestream import Faces
from facestream.detector.grey import Image

_STRIDES = 8, 16, 32


def pad_planes(image: Image):
    """1 x 3 x H x W floats, whose sides are multiples of 32."""
    height, width = image.shape[:2]
    padded = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
    padded[0, :, :height, :width] = cv2.split(image)
    return padded


class YuNet:
    """YuNet from libfacedetection.train's `yunet_{n,s}_dynamic.onnx`, on onnxruntime."""

    def __init__(self, path: Path, scale: float, threshold: float = 0.6) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._outputs = [f"{part}_{stride}" for stride in _STRIDES for part in ("cls", "obj", "bbox")]
        self.scale, self.threshold = scale, threshold

    def landmarks(self, image: Image):
        """The best face's score, and its eyes, nose and corners of the mouth (5 x 2), at full scale."""
        padded, found = pad_planes(image), []
        for stride in _STRIDES:
            names = [f"{part}_{stride}" for part in ("cls", "obj", "kps")]
            (kind,), (presence,), (points,) = self._session.run(names, {self._input: padded})
            cell = (kind * presence).argmax()
            corner = divmod(cell, padded.shape[3] // stride)[::-1]
            found.append((np.sqrt(kind * presence).max(), (points[cell].reshape(5, 2) + corner) * stride))
        return max(found, key=lambda each: each[0])

    def detect(self, image: Image) -> Faces:
        if self.scale != 1:
            image = cv2.resize(image, None, fx=self.scale, fy=self.scale)
        padded = pad_planes(image)
        outputs = self._session.run(self._outputs, {self._input: padded})
        boxes, scores = [], []
        for level, stride in enumerate(_STRIDES):
            kind, presence, shape = (output[0] for output in outputs[3 * level : 3 * level + 3])
            squared = (kind * presence)[:, 0]
            cells = np.flatnonzero(squared >= self.threshold**2)
            rows, columns = np.divmod(cells, padded.shape[3] // stride)
            size = np.exp(shape[cells, 2:])
            corner = np.column_stack([columns, rows]) + shape[cells, :2] - size / 2
            boxes.append(np.hstack([corner, size]) * (stride / self.scale))
            scores.append(np.sqrt(squared[cells]))
        all_boxes, all_scores = np.concatenate(boxes), np.concatenate(scores)
        keep = np.array(cv2.dnn.NMSBoxes(all_boxes, all_scores, 0, 0.3), int)
        return Faces(all_boxes[keep].astype(np.float32), all_scores[keep])


class Haar:
    """OpenCV's `haarcascade_frontalface_alt2`, scored by its count of neighbours. Needs the contrib wheel."""

    def __init__(self, path: Path) -> None:
        self._cascade = cv2.CascadeClassifier(str(path))

    def detect(self, image: Image) -> Faces:
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        boxes, neighbours = self._cascade.detectMultiScale2(grey, 1.1, 1, minSize=(20, 20))
        return Faces(np.array(boxes, np.float32).reshape(-1, 4), np.array(neighbours, np.float32).ravel())
