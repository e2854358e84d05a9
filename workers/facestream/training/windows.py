"""Training windows, cut from the corpus at any pose."""

from collections.abc import Sequence

import cv2
import numpy as np

from facestream.detector.grey import Floats, Image
from facestream.detector.model import Network
from facestream.detector.pyramid import octave_for
from facestream.detector.spots import SIDE
from facestream.training.corpus import ANGLE, MIRROR, PICTURE, Picture


def frames(examples: Floats, stretch: Floats) -> Floats:
    """N x 2 x 2 matrices that turn a window's axes into its picture's."""
    cos, sin = np.cos(examples[:, ANGLE]), np.sin(examples[:, ANGLE])
    across = examples[:, MIRROR] * stretch
    return np.stack([cos * across, -sin / stretch, sin * across, cos / stretch], axis=1).reshape(-1, 2, 2)


def cut(
    pictures: Sequence[Picture], examples: Floats, axes: Floats, network: Network, bias: float | Floats
) -> Image:
    """The examples' windows, N x side x side.

    A larger `bias` cuts from a coarser octave, as a smaller face would look.
    """
    pyramids = [pictures[index].pyramid.octaves for index in examples[:, PICTURE].astype(int).tolist()]
    steps, size = examples[:, SIDE] / network.face_px, network.window_px
    octaves = octave_for(steps, bias, np.array([len(pyramid) for pyramid in pyramids]))
    scales = np.exp2(-octaves)
    matrices = np.empty((len(examples), 2, 3))
    matrices[:, :, :2] = axes * (steps * scales)[:, None, None]
    matrices[:, :, 2] = (
        examples[:, :2] * scales[:, None] - 0.5 - matrices[:, :, :2].sum(axis=2) * (size - 1) / 2
    )
    windows = np.empty((len(examples), size, size), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for pyramid, octave, matrix, window in zip(pyramids, octaves.tolist(), matrices, windows, strict=True):
        cv2.warpAffine(pyramid[octave], matrix, (size, size), window, flags, cv2.BORDER_REPLICATE)
    return windows
