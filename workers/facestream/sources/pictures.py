"""Still pictures, from files or bytes."""

import copy
import io
import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags

from facestream.config import Camera
from facestream.detector.grey import Image, to_grey
from facestream.errors import SourceError
from facestream.sources.display import Display, Orientation
from facestream.sources.shot import MAX_PIXELS, Shot, path_label

_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".bmp", ".webp", ".tif", ".tiff", ".avif"}
_SUFFIXES |= {".gif", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".hif"}
_FILE_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF", "GIF", "PPM")
#: Bytes come from any Redis client, so they meet only the two best-tried decoders.
_BYTES_FORMATS = ("JPEG", "PNG")
#: The further images of other formats are previews and depth maps of the first.
_PAGED_FORMATS = ("GIF", "WEBP", "PNG", "AVIF", "TIFF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
#: By the value of EXIF's tag.
_ORIENTATIONS = {
    2: Orientation(mirrored=True),
    3: Orientation().turned(180),
    4: Orientation(inverted=True),
    5: Orientation(transposed=True),
    6: Orientation().turned(90),
    7: Orientation(transposed=True).turned(180),
    8: Orientation().turned(270),
}
#: Pillow hands pixels over by copying them several times, which costs little while they fit the CPU's cache.
_STRIP_PIXELS = 2**17

# MAX_PIXELS takes the place of Pillow's own limit, which warns about a 100-megapixel phone's pictures.
PIL.Image.MAX_IMAGE_PIXELS = None
# Pillow warns about broken metadata in pictures that it goes on to read correctly.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Picture(Shot):
    """Only the header is read at first. For a bad picture, methods raise SourceError and nothing else.

    Its grey is exactly `to_grey(cv2.imread(...))`, so a picture has the same faces whichever way it comes.
    With `draft`, which suits video sent as JPEGs, grey is only close to that, and far quicker.
    """

    #: How long a page of an animation is shown.
    duration_seconds = 0.0

    def __init__(
        self, picture: Path | str | bytes, camera: Camera | None = None, draft: bool = False
    ) -> None:
        self._picture, self._camera, self._draft = picture, camera, draft
        self._grey: Image | None = None
        self._colour: Image | None = None
        self.source = "image" if isinstance(picture, bytes) else path_label(picture)
        with self._open() as image:
            self.codec = str(image.format).lower().replace("mpo", "jpeg")
            self.size = self._display(image).size

    def grey(self, scale: float = 1.0) -> Image:
        if self._draft and self.codec == "jpeg":
            luma = self._decode_small("L", scale)
            return to_grey(luma, min(1.0, scale * self.size[0] / luma.shape[1]))
        if self._grey is None:
            self._grey = self._decode("L") if self._colour is None else to_grey(self._colour)
        return to_grey(self._grey, scale)

    def colour(self, enough_px: int | None = None) -> Image:
        """At full size it is decoded once, and every caller gets the same array."""
        if self._colour is None:
            if enough_px:
                return self._decode_small("RGB", enough_px / max(self.size))
            self._colour = self._decode("RGB")
        return self._colour

    def pages(self) -> Iterator["Picture"]:
        """Each frame of an animation or page of a TIFF, decoded; for most files, just the one picture."""
        with self._open() as image:
            numbers = itertools.count()
            for position in itertools.count() if image.format in _PAGED_FORMATS else [0]:
                try:
                    image.seek(position)
                except EOFError:
                    return
                # The lowest bit of this tag marks a thumbnail.
                if position and getattr(image, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & 1:
                    continue
                page = copy.copy(self)
                page._grey, page._colour = None, self._pixels(image, "RGB")
                page.size, page.page = (page._colour.shape[1], page._colour.shape[0]), next(numbers)
                page.duration_seconds = float(image.info.get("duration") or 0) / 1000
                yield page

    def _decode(self, mode: str) -> Image:
        with self._open() as image:
            pixels = self._pixels(image, mode)
        self.size = pixels.shape[1], pixels.shape[0]  # a PNG's orientation may lie behind its pixels
        return pixels

    def _decode_small(self, mode: str, scale: float) -> Image:
        """A JPEG can be decoded at a half, a quarter or an eighth of its size, and without its colour."""
        with self._open() as image:
            image.draft(mode, (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
            return self._pixels(image, mode)

    def _pixels(self, image: PIL.Image.Image, mode: str) -> Image:
        self._check_size(image)
        image.load()
        display = self._display(image)
        if display.stretched_size != display.stored_size:  # to grey last, as when colour is asked for first
            colour = display.show(_to_array(_in_8_bits(image), "RGB"))
            return to_grey(colour) if mode == "L" else colour
        return display.show(_to_array(_in_8_bits(image), mode))

    def _display(self, image: PIL.Image.Image) -> Display:
        return Display.of(image.size, _orientation(image), self._camera)

    def _check_size(self, image: PIL.Image.Image) -> None:
        if image.width * image.height > MAX_PIXELS:
            raise SourceError(f"{self.source}: {image.width}x{image.height} is over {MAX_PIXELS:,} pixels")

    @contextmanager
    def _open(self) -> Iterator[PIL.Image.Image]:
        picture = self._picture
        formats: tuple[str, ...] = _BYTES_FORMATS
        try:
            with io.BytesIO(picture) if isinstance(picture, bytes) else Path(picture).open("rb") as file:
                if not isinstance(picture, bytes):
                    formats = self._formats(file)
                with PIL.Image.open(file, formats=formats) as image:
                    self._check_size(image)
                    yield image
        except SourceError:
            raise
        except PIL.UnidentifiedImageError:
            known = ", ".join(formats)
            raise SourceError(f"{self.source}: not a picture in a known format ({known})") from None
        except Exception as error:  # on bad bytes, Pillow's plug-ins raise errors of every kind
            detail = " ".join(str(error).split()) or type(error).__name__
            reason = getattr(error, "strerror", None) or f"a damaged picture: {detail}"
            raise SourceError(f"{self.source}: {reason}") from None

    def _formats(self, file: IO[bytes]) -> tuple[str, ...]:
        """HEIC is known by its content, since phones and chat programs often call it .jpg."""
        header = file.read(40)
        if header[4:8] != b"ftyp" or not any(brand in header for brand in _HEIC_BRANDS):
            return _FILE_FORMATS
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise SourceError(f"{self.source}: HEIC needs a plug-in: install the `heic` extra") from None
        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
        return ("HEIF",)


def _orientation(image: PIL.Image.Image) -> Orientation:
    """From EXIF alone, as browsers and OpenCV take it. Metadata that cannot be read says nothing."""
    if image.format in ("TIFF", "HEIF"):  # their decoders turn them
        return Orientation()
    for key in ("xmp", "XML:com.adobe.xmp"):
        image.info.pop(key, None)
    try:
        exif = PIL.Image.Image.getexif(image)  # a PNG's own method would decode the pixels
        return _ORIENTATIONS.get(exif.get(ExifTags.Base.Orientation, 1), Orientation())
    except Exception:
        return Orientation()


def _in_8_bits(image: PIL.Image.Image) -> PIL.Image.Image:
    """Deeper grey is scaled here, since `convert` would clip it."""
    if image.mode == "F":  # floating-point grey runs from 0 to 1, or else to 255
        pixels = np.nan_to_num(np.asarray(image), posinf=1, neginf=0)
        pixels = np.clip(pixels, 0, 1) * 255 if pixels.max() <= 1 else np.clip(pixels, 0, 255)
    elif image.mode.startswith("I"):
        pixels = np.asarray(image) >> 8
    else:
        return image
    return PIL.Image.fromarray(pixels.astype(np.uint8))


def _to_array(image: PIL.Image.Image, mode: str) -> Image:
    """Grey for the mode L, and BGR for RGB."""
    width, height = image.size
    pixels = np.empty((height, width) if mode == "L" else (height, width, 3), np.uint8)
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(height, top + rows))) if rows < height else image
        if strip.mode == mode == "L":
            pixels[top : top + rows] = np.asarray(strip)
        else:
            colour = _to_bgr(strip)
            pixels[top : top + rows] = to_grey(colour) if mode == "L" else colour
    return pixels


def _to_bgr(image: PIL.Image.Image) -> Image:
    if image.mode == "CMYK":  # rounded as OpenCV does, which is a level or two from Pillow
        inks = np.asarray(image, np.uint16)
        light = 255 - inks[..., 3:]
        return (light - (inks[..., 2::-1] * light >> 8)).astype(np.uint8, order="C")
    # Pillow keeps four bytes a pixel, and OpenCV repacks them faster than it does.
    content = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "RGBX")
    padded = np.frombuffer(content, np.uint8).reshape(image.height, image.width, 4)
    return cast(Image, cv2.cvtColor(padded, cv2.COLOR_RGBA2BGR))


def is_picture(path: Path | str) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES
