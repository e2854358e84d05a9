"""Seeded damage to pictures, their metadata, and videos. Each costs only itself, and gets one line."""

import io
import random

import cv2
import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import pytest

from facestream.config import Camera
from facestream.detector.grey import to_grey
from facestream.errors import SourceError
from facestream.sources import read
from facestream.sources.packets import Video
from facestream.sources.pictures import Picture
from facestream.sources.sampling import LiveDecoder
from facestream.sources.video import open_looped
from tests.support.media import difference, ffmpeg, jpeg, portrait, write_video

BGR = portrait(48)
#: Orientation 6, and a tag of the wrong type.
MISTYPED = bytes.fromhex(
    "ffe1002e45786966000049492a0008000000020012010300010000000600000013020200020000003100000000000000"
)


def saved(kind, mode="RGB", orientation=6, **options):
    exif = PIL.Image.Exif()
    exif.update({274: orientation, 271: "Maker", 282: 72.0, 531: 1})
    exif.get_ifd(0x8769).update({36867: "2025:06:01 12:00:00", 34855: 100})
    image = PIL.Image.fromarray(BGR[..., ::-1]).convert(mode)
    options |= {"append_images": [image.rotate(9)]} if options.get("save_all") else {}
    image.save(file := io.BytesIO(), kind, exif=exif.tobytes(), **options)
    return file.getvalue()


def mutated(content, generator):
    """Half of the changes fall among the headers."""
    content = bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 8])):
        place = generator.randrange(generator.choice([min(250, len(content)), len(content)]))
        size = generator.choice([1, 1, 2, 4])
        content[place : place + size] = generator.choice(
            [generator.randbytes(size), b"\xff" * size, bytes(size), b"\2"]
        )
    return bytes(content[: generator.randrange(len(content))] if generator.random() < 0.1 else content)


@pytest.fixture(scope="module")
def mutants(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("mutants"), random.Random(21)
    originals = {"a.jpg": saved("JPEG", xmp=b"<x/>"), "b.jpg": saved("JPEG", "CMYK", progressive=True)}
    originals |= {"a.png": saved("PNG"), "b.png": saved("PNG", "P", save_all=True), "a.avif": saved("AVIF")}
    originals |= {f"a.{kind}": saved(kind, save_all=True) for kind in ("gif", "webp", "tiff")}
    video = write_video(folder / "plain.mp4", [np.roll(BGR, shift, 1) for shift in range(8)], key_every=4)
    for suffix in ".mp4", ".mkv", ".avi", ".ts":
        ffmpeg(
            "-i",
            video,
            "-c",
            "copy",
            "-metadata",
            "title=Tür",
            "-movflags",
            "faststart",
            path := folder / f"a{suffix}",
        )
        originals[path.name] = path.read_bytes()
        path.unlink()
    video.unlink()
    for name, content in originals.items():
        for number in range(25):
            (folder / f"{number}{name}").write_bytes(mutated(content, generator))
    return sorted(folder.iterdir())


def test_a_picture_with_a_mistyped_tag_is_read_upright():
    content = jpeg(np.ascontiguousarray(np.rot90(BGR)))
    for draft in False, True:
        assert (
            difference(Picture(content[:20] + MISTYPED + content[20:], draft=draft).grey(), to_grey(BGR)) < 6
        )


@pytest.mark.parametrize(
    "content",
    [saved("JPEG", orientation=turn, subsampling=turn % 3) for turn in range(1, 9)]
    + [saved("JPEG", "L"), saved("JPEG", "CMYK"), saved("JPEG", progressive=True)]
    + [saved("PNG", mode) for mode in ("RGB", "RGBA", "P", "LA", "1")]
    + [cv2.imencode(".png", BGR.astype(np.uint16) * 250)[1].tobytes()],
    ids=range(17),
)
def test_a_picture_has_exactly_the_grey_of_opencvs_array_whichever_way_it_comes(tmp_path, content):
    (path := tmp_path / "a.jpg").write_bytes(content)
    expected = to_grey(cv2.imread(str(path)))
    for picture in Picture(content), Picture(path), *read(Camera(source=str(path))):
        assert np.array_equal(picture.grey(), expected)


def test_what_feed_calls_gives_frames_or_one_line(mutants):
    def as_file(path):
        for shot in read(Camera(source=str(path))):
            assert shot.grey().shape == shot.colour().shape[:2] == shot.size[::-1]

    def as_bytes(path):
        for draft in False, True:
            picture = Picture(path.read_bytes(), Camera(rotate=90), draft)
            assert picture.grey(0.5).size
            assert picture.colour(20).size

    def as_camera(path):
        for _, item in zip(range(20), open_looped(str(path)), strict=False):
            if isinstance(item, Video):
                decoder = LiveDecoder(item, Camera(standby=True), lambda message: None)
            else:
                decoder.packets.append(item)
                assert all(shot.grey().size for shot in decoder.take())

    for way in as_file, as_bytes, as_camera:
        refused = 0
        for path in mutants:
            try:
                way(path)
            except SourceError as error:
                refused += 1
                assert "\n" not in str(error)
        assert 0 < refused < len(mutants)


def test_detect_answers_for_every_one(facestream, mutants):
    process = facestream("detect", *mutants)
    assert process.wait(120) == 3
    lines = [line.removeprefix("facestream: ") for line in process.stderr.splitlines()]
    answered = {line["source"] for line in process.lines()} | {line.split(": ")[0] for line in lines}
    assert answered == set(map(str, mutants))
