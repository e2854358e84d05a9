"""The picture that detection works on: full-range grey, no larger than it needs to be."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Floats = NDArray[np.float32]
Region = tuple[int, int, int, int]  # left, top, right, bottom

#: The side of the smallest face that the coarse network knows, in the pixels that it sees.
SMALLEST_FACE_PX = 12

#: Stretches video luma's 219 levels to the full range.
_GAIN = 255 / 219


def to_grey(image: Image, scale: float = 1.0, *, limited_range: bool = False) -> Image:
    """Full-range grey from a grey, BGR or BGRA picture, at `scale` times its size.

    `limited_range` says that the input is video luma, which runs from 16 to 235.
    """
    if image.ndim == 3:
        image = (
            image[:, :, 0] if image.shape[2] == 1 else cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        )
    image = resize(image, scale)
    # This rounds and saturates as a table would, in two thirds of the time.
    return cast(Image, cv2.addWeighted(image, _GAIN, image, 0, -16 * _GAIN)) if limited_range else image


def grey_part(image: Image, scale: float, region: Region, *, limited_range: bool = False) -> Image:
    """A region of `to_grey`'s picture. Where that only halves, the rest of `image` is left unread."""
    shrink = round(1 / scale)
    if shrink.bit_count() == 1 and shrink * scale == 1 and shrink <= min(image.shape):
        left, top, right, bottom = region
        source = image[shrink * top : shrink * bottom, shrink * left : shrink * right]
        return to_grey(source, scale, limited_range=limited_range)
    return crop(to_grey(image, scale, limited_range=limited_range), region)


def crop(image: Image, region: Region) -> Image:
    left, top, right, bottom = region
    return image[top:bottom, left:right]


def analysis_scale(min_face_px: float) -> float:
    """How far a video frame may shrink and still show a face of `min_face_px`."""
    return min(1.0, SMALLEST_FACE_PX / min_face_px)


def scaled_size(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6))


def resize(image: Image, scale: float) -> Image:
    """Resize without aliasing: exact halvings, which OpenCV does fastest, then one bilinear step."""
    height, width = image.shape[:2]
    size = scaled_size(width, height, scale)
    while width >= 2 * size[0] and height >= 2 * size[1]:
        width, height = width // 2, height // 2
        even = image[: 2 * height, : 2 * width]
        image = cast(Image, cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
    return image if (width, height) == size else cast(Image, cv2.resize(image, size))
