import os
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources import read
from facestream.sources.pictures import Picture
from tests.support.media import difference, jpeg, portrait

BGR = portrait()
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
RGB = PIL.Image.fromarray(BGR[..., ::-1])


def test_all_eight_exif_orientations_come_out_upright(shared):
    pictures = [Picture(path) for path in sorted((shared / "formats/exif").iterdir())]
    assert [picture.size for picture in pictures] == [(1200, 1800)] * 8
    grey, colour = pictures[0].grey(0.25), pictures[0].colour()
    for picture in pictures[1:]:
        assert difference(picture.grey(0.25), grey) < 2
        assert difference(picture.colour(), colour) < 3


def test_every_kind_of_png_reads_as_opencv_reads_it(shared):
    paths = sorted((shared / "formats/png").iterdir())
    assert len(paths) == 30
    for path in paths:
        expected = cv2.imread(str(path))
        for picture in (Picture(path), Picture(path.read_bytes())):
            assert difference(picture.colour(), expected) < 1, path.name
            assert difference(picture.grey(), cv2.cvtColor(expected, cv2.COLOR_BGR2GRAY)) < 1, path.name


SAVERS = {
    "cmyk.jpg": lambda path: RGB.convert("CMYK").save(path, quality=95),
    "progressive.jpeg": lambda path: RGB.save(path, progressive=True, quality=95),
    "grey16.png": lambda path: PIL.Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "grey16.tif": lambda path: PIL.Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "colour16.png": lambda path: cv2.imwrite(str(path), BGR.astype(np.uint16) * 257),
    "grey16.pgm": lambda path: cv2.imwrite(str(path), GREY.astype(np.uint16) * 257),
    "float.tif": lambda path: PIL.Image.fromarray(GREY.astype(np.float32) / 255).save(path),
    "Ünï 顔.JPG": lambda path: RGB.save(path, quality=95),
    "really a png.jpg": lambda path: RGB.save(path, "PNG"),
    "a.webp": lambda path: RGB.save(path, quality=95),
    "a.bmp": RGB.save,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_picture_reads_the_same_however_it_is_saved(tmp_path, name):
    SAVERS[name](tmp_path / name)
    (shot,) = read(Camera(source=str(tmp_path / name)))
    assert difference(shot.grey(), GREY) < 3
    assert difference(cv2.cvtColor(shot.colour(), cv2.COLOR_BGR2GRAY), GREY) < 3


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif"])
def test_orientation_is_applied_in_other_formats_too(tmp_path, suffix):
    exif = PIL.Image.Exif()
    exif[274] = 6
    RGB.rotate(90, expand=True).save(path := tmp_path / f"a{suffix}", exif=exif.tobytes(), quality=95)
    picture = Picture(path)
    assert picture.size == RGB.size
    assert difference(picture.grey(), GREY) < 3


@pytest.mark.parametrize("scale", [1, 0.6, 0.5, 0.3, 0.1])
def test_a_jpeg_decoded_small_shows_the_same_picture(tmp_path, scale):
    exif = PIL.Image.Exif()
    exif[274] = 6
    RGB.resize((1200, 1600)).rotate(90, expand=True).save(path := tmp_path / "a.jpg", exif=exif)
    sent = Picture(path.read_bytes(), draft=True)
    assert difference(sent.grey(scale), Picture(path).grey(scale)) < 2
    small = sent.colour(round(1600 * scale))
    assert 1600 * scale <= len(small) < 3200 * scale
    whole = cv2.resize(Picture(path).colour(), small.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert difference(small, whole) < 3
    assert sent.size == (1200, 1600)


def test_a_picture_of_many_strips_is_decoded_once_and_exactly_as_opencv_does(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (701, 513, 3), np.uint8)
    cv2.imwrite(str(path := tmp_path / "a.png"), noise)
    picture = Picture(path)
    assert np.array_equal(picture.colour(), noise)
    path.unlink()
    assert np.array_equal(picture.colour(), noise)


def test_a_name_that_is_not_utf8_gets_a_label_that_json_can_hold(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(jpeg(BGR))
    assert Picture(path).source.endswith("caf\ufffd.jpg")


def png_header(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"")


def test_size_is_judged_from_the_header_alone_and_a_108_megapixel_phone_fits():
    assert Picture(png_header(12_000, 9_000)).size == (12_000, 9_000)
    with pytest.raises(SourceError, match="50000x50000 is over 128,000,000 pixels"):
        Picture(png_header(50_000, 50_000))


def test_bytes_are_never_opened_as_a_path_or_playlist(tmp_path):
    RGB.save(path := tmp_path / "real.jpg")
    for content in (bytes(path), path.as_uri().encode(), b"#EXTM3U\n#EXTINF:1,\n" + bytes(path), b""):
        with pytest.raises(SourceError, match=r"not a picture in a known format \(JPEG, PNG\)"):
            Picture(content)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from([".jpg", ".png"]), st.integers(0, 700), st.binary(min_size=1, max_size=4), st.booleans()
)
def test_a_damaged_picture_decodes_or_raises_a_source_error(suffix, offset, noise, cut):
    content = bytearray(cv2.imencode(suffix, portrait(24))[1])
    content[offset : None if cut else offset + len(noise)] = noise
    try:
        picture = Picture(bytes(content))
        assert picture.size[0] * picture.size[1] > 1e6 or picture.grey().shape == picture.size[::-1]
    except SourceError as error:
        assert "\n" not in str(error)


def test_a_folder_is_read_in_natural_order_and_a_bad_picture_costs_only_itself(tmp_path):
    (tmp_path / "later").mkdir()
    for name in ("10.jpg", "2.JPG", "later/1.jpg", "._2.jpg", "notes.txt"):
        (tmp_path / name).write_bytes(jpeg(BGR))
    (tmp_path / "3.jpg").write_bytes(jpeg(BGR)[:2000])
    damage = []
    shots = list(read(Camera(source=str(tmp_path)), on_damage=damage.append))
    assert [(shot.index, shot.time, shot.source) for shot in shots] == [
        (index, index / 10, str(tmp_path / name))
        for index, name in enumerate(("2.JPG", "10.jpg", "later/1.jpg"))
    ]
    assert len(damage) == 1
    assert "3.jpg: a damaged picture" in damage[0]
