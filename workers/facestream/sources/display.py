"""From stored pixels to the upright picture, with square pixels, that is analysed."""

from typing import NamedTuple, cast

import cv2

from facestream.config import Camera
from facestream.detector.grey import Image
from facestream.sources.shot import MAX_PIXELS

Size = tuple[int, int]  # width and height

#: OpenCV's codes, by whether left and right swap, and whether top and bottom do.
_FLIPS = {(True, False): 1, (False, True): 0, (True, True): -1}


class Orientation(NamedTuple):
    """What turns a picture upright, in this order."""

    transposed: bool = False
    mirrored: bool = False  # left and right swap
    inverted: bool = False  # top and bottom swap

    def turned(self, degrees: int) -> "Orientation":
        """This, and then so many degrees clockwise."""
        if not degrees:
            return self
        return Orientation(not self.transposed, not self.inverted, self.mirrored).turned(degrees - 90)


class Display(NamedTuple):
    """A stored frame is stretched, and then oriented."""

    stored_size: Size
    stretched_size: Size
    orientation: Orientation

    @classmethod
    def of(
        cls, size: Size, orientation: Orientation, camera: Camera | None = None, pixel_aspect: float = 1.0
    ) -> "Display":
        """`orientation` and `pixel_aspect` are what the source says. The camera has the last word."""
        width, height = stretched = size
        if camera and (ratio := camera.aspect_ratio):
            pixel_aspect = (1 / ratio if orientation.transposed else ratio) * height / width
        # One side grows and neither shrinks, so no detail is lost.
        if width * height * max(pixel_aspect, 1 / pixel_aspect) <= MAX_PIXELS:
            stretched = round(width * max(1, pixel_aspect)), round(height / min(1, pixel_aspect))
        return cls(size, stretched, orientation.turned(camera.rotate if camera else 0))

    @property
    def size(self) -> Size:
        return self.stretched_size[::-1] if self.orientation.transposed else self.stretched_size

    def show(self, pixels: Image) -> Image:
        transposed, mirrored, inverted = self.orientation
        if self.stretched_size != self.stored_size:
            pixels = cast(Image, cv2.resize(pixels, self.stretched_size))
        if transposed:
            pixels = cast(Image, cv2.transpose(pixels))
        return cast(Image, cv2.flip(pixels, _FLIPS[mirrored, inverted])) if mirrored or inverted else pixels
