"""Video is analysed as a player shows it."""

import av
import cv2
import numpy as np
import pytest

from facestream.config import Camera
from facestream.sources import read
from tests.support.media import difference, ffmpeg, scene, write_video

SCENE = scene()


def played(path, **settings):
    return list(read(Camera(source=str(path), **settings)))


def assert_shows(shot, picture):
    assert shot.size == picture.shape[1::-1]
    assert difference(shot.colour(), picture) < 6
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    assert difference(shot.grey(0.5), cv2.resize(grey, None, fx=0.5, fy=0.5)) < 4


def squeezed(path, size, *options):
    plain = write_video(path.with_name(f"plain{path.suffix}"), [cv2.resize(SCENE, size)] * 3)
    ffmpeg("-i", plain, *options, path)
    return path


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirrored_video_comes_out_as_ffmpeg_shows_it(tmp_path, degrees):
    with av.open(str(path := tmp_path / "selfie.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "12"})
        stored = np.ascontiguousarray(np.rot90(SCENE[:, ::-1], -degrees // 90))
        stream.codec_context.height, stream.codec_context.width = stored.shape[:2]
        stream.set_display_rotation(degrees, hflip=True)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "bgr24")) + stream.encode(None))
    ffmpeg("-i", path, tmp_path / "shown.png")
    (shot,) = read(Camera(source=str(path)))
    assert_shows(shot, SCENE)
    assert_shows(shot, cv2.imread(str(tmp_path / "shown.png")))


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("narrow.ts", (160, 240), "-vf setsar=2"),
        ("one field.mp4", (320, 120), "-vf setsar=1/2"),
        ("stated by the container.mkv", (240, 240), "-c copy -aspect 4:3"),
        ("nonsense.mp4", (320, 240), "-vf setsar=50"),
    ],
)
def test_pixels_that_are_not_square_are_stretched(tmp_path, name, size, options):
    shots = played(squeezed(tmp_path / name, size, *options.split()))
    assert len(shots) == 3
    for shot in shots:
        assert_shows(shot, SCENE)


def test_stretching_comes_before_turning(tmp_path):
    narrow = squeezed(tmp_path / "narrow.mp4", (160, 240), "-vf", "setsar=2")
    with av.open(str(narrow)) as source, av.open(str(tmp_path / "turned.mp4"), "w") as turned:
        stream = turned.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            packet.stream = stream
            turned.mux(packet)
    assert_shows(played(tmp_path / "turned.mp4")[0], np.ascontiguousarray(np.rot90(SCENE)))


def test_the_shape_of_pixels_may_change_within_a_stream(tmp_path):
    parts = [
        squeezed(tmp_path / "part.ts", (160, 240), "-vf", f"setsar={aspect}", "-bf", "0").read_bytes()
        for aspect in (1, 2)
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(parts))
    assert [shot.size for shot in played(tmp_path / "all.ts")] == [(160, 240)] * 3 + [(320, 240)] * 3
