"""Still pictures, from files or bytes."""

import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps

from facestream.detector.grey import Image, to_grey
from facestream.errors import SourceError
from facestream.sources.shot import MAX_PIXELS, Shot, path_label

_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif"}
_SUFFIXES |= {".gif", ".pgm", ".ppm", ".pnm", ".heic", ".heif"}
_FILE_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF", "GIF", "PPM")
#: Bytes come from any Redis client, so they meet only the two best-tried decoders.
_BYTES_FORMATS = ("JPEG", "PNG")
#: Pillow hands pixels over by copying them several times, which costs little while they fit the CPU's cache.
_STRIP_PIXELS = 2**17

# MAX_PIXELS takes the place of Pillow's own limit, which warns about a 100-megapixel phone's pictures.
PIL.Image.MAX_IMAGE_PIXELS = None
# Pillow warns about broken metadata in pictures that it goes on to read correctly.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Picture(Shot):
    """Only the header is read at first. Every method raises SourceError for a bad picture."""

    def __init__(self, picture: Path | str | bytes) -> None:
        self._picture = picture
        self._luma: Image | None = None
        self._colour: Image | None = None
        self.source = "image" if isinstance(picture, bytes) else path_label(picture)
        with self._open() as image:
            self.codec = str(image.format).lower()
            # Pillow looks for a PNG's EXIF behind the pixels, which would decode them.
            upright = image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info)
            turned = not upright and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            self.size = (image.height, image.width) if turned else image.size

    def grey(self, scale: float = 1.0) -> Image:
        # A JPEG can be decoded at a half, a quarter or an eighth of its size, in less time and memory.
        # Files are decoded whole and once, so that `detect` and feed always see the same pixels.
        if isinstance(self._picture, bytes) and self.codec == "jpeg":
            luma = self._decode("L", scale)
            return to_grey(luma, min(1.0, scale * self.size[0] / luma.shape[1]))
        if self._luma is None:
            self._luma = self._decode("L")
            self.size = self._luma.shape[1], self._luma.shape[0]
        return to_grey(self._luma, scale)

    def colour(self, enough_px: int | None = None) -> Image:
        """At full size it is decoded once, and every caller gets the same array."""
        if self._colour is None:
            if enough_px:
                return self._decode("RGB", enough_px / max(self.size))
            self._colour = self._decode("RGB")
            self.size = self._colour.shape[1], self._colour.shape[0]
        return self._colour

    def _decode(self, mode: str, scale: float = 1.0) -> Image:
        with self._open() as image:
            # Also, a JPEG's luma comes out without its colour ever being decoded.
            image.draft(mode, (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
            ImageOps.exif_transpose(image, in_place=True)
            return _to_array(_in_8_bits(image), mode)

    @contextmanager
    def _open(self) -> Iterator[PIL.Image.Image]:
        picture = self._picture
        formats = _BYTES_FORMATS if isinstance(picture, bytes) else _FILE_FORMATS
        try:
            file = io.BytesIO(picture) if isinstance(picture, bytes) else picture
            with PIL.Image.open(file, formats=formats) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise SourceError(
                        f"{self.source}: {image.width}x{image.height} is over {MAX_PIXELS:,} pixels"
                    )
                yield image
        except PIL.UnidentifiedImageError:
            raise SourceError(
                f"{self.source}: not a picture in a known format ({', '.join(formats)})"
            ) from None
        except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's decoders raise all of these
            reason = getattr(error, "strerror", None) or f"a damaged picture: {error}"
            raise SourceError(f"{self.source}: {reason}") from None


def _in_8_bits(image: PIL.Image.Image) -> PIL.Image.Image:
    """Deeper grey is scaled here, since `convert` would clip it."""
    if image.mode == "F":  # floating-point grey runs from 0 to 1, or else to 255
        pixels = np.nan_to_num(np.asarray(image))
        pixels = np.clip(pixels * 255 if pixels.max() <= 1 else pixels, 0, 255)
    elif image.mode.startswith("I"):
        pixels = np.asarray(image) >> 8
    else:
        return image
    return PIL.Image.fromarray(pixels.astype(np.uint8))


def _to_array(image: PIL.Image.Image, mode: str) -> Image:
    """Grey for the mode L, and BGR for RGB."""
    (width, height), (order, depth) = image.size, ("L", ()) if mode == "L" else ("BGR", (3,))
    pixels = np.empty((height, width, *depth), np.uint8)
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(height, top + rows))) if rows < height else image
        content = (strip if strip.mode == mode else strip.convert(mode)).tobytes("raw", order)
        pixels[top : top + rows] = np.frombuffer(content, np.uint8).reshape(-1, width, *depth)
    return pixels


def is_picture(path: Path | str) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


def find_pictures(folder: Path | str) -> list[Path]:
    """The pictures in a folder and below it, with 2.jpg before 10.jpg, and without hidden files."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if not name.startswith(".") and is_picture(name)]
    return sorted(found, key=lambda path: [_natural(part) for part in path.parts])


def _natural(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
