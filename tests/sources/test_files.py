import random
import time
import wave

import av
import cv2
import numpy as np
import pytest

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources import read
from tests.sources.watching import failure, first
from tests.support.media import difference, ffmpeg, scene, write_video

MOVING = [scene(left=index / 100) for index in range(50)]


def shots(path, **more):
    return list(read(Camera(source=str(path)), **more))


def grey(picture):
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "12:30 é%d.MP4", MOVING, movflags="faststart")


def test_a_file_gives_every_frame_with_its_number_and_time(plain):
    found = shots(plain)
    assert [(shot.index, shot.time) for shot in found] == [(index, index / 25) for index in range(50)]
    assert {(shot.source, shot.size) for shot in found} == {(str(plain), (320, 240))}
    assert (
        max(difference(shot.grey(), grey(picture)) for shot, picture in zip(found, MOVING, strict=True)) < 2
    )


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "size"),
    [
        ("libx264", "yuv420p", (322, 242)),  # rows are padded
        ("libx264", "yuv444p", (321, 241)),
        ("libx265", "yuv420p10le", (320, 240)),
        ("mjpeg", "yuvj422p", (321, 241)),
        ("rawvideo", "yuyv422", (320, 240)),  # as webcams send it
        ("rawvideo", "nv12", (320, 240)),
        ("rawvideo", "gray", (321, 241)),
        ("ffv1", "gray16le", (321, 241)),
        ("png", "rgb24", (321, 241)),
    ],
)
def test_every_pixel_format_gives_the_same_full_range_grey(tmp_path, codec, pix_fmt, size):
    picture = scene(size)
    (shot,) = shots(write_video(tmp_path / "a.nut", [picture], codec=codec, pix_fmt=pix_fmt))
    assert shot.size == size
    assert difference(shot.grey(), grey(picture)) < 2
    assert difference(grey(shot.colour()), grey(picture)) < 3


def test_size_and_pixel_format_may_change_within_a_stream(tmp_path):
    parts = [
        ((320, 240), "yuv420p"),
        ((480, 270), "yuv420p"),
        ((480, 270), "yuv420p10le"),
        ((480, 270), "yuvj420p"),
    ]
    with (tmp_path / "all.ts").open("wb") as joined:
        for size, pix_fmt in parts:
            joined.write(write_video(tmp_path / "a.ts", [scene(size)] * 5, pix_fmt=pix_fmt).read_bytes())
    found = shots(tmp_path / "all.ts")
    assert [shot.size for shot in found] == [size for size, _ in parts for _ in range(5)]
    assert max(difference(shot.grey(), grey(scene(shot.size))) for shot in found) < 2
    # Each part's timestamps start again.
    assert [shot.time for shot in found] == pytest.approx([index / 25 for index in range(20)])


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_phone_video_comes_out_upright(tmp_path, degrees):
    with av.open(str(path := tmp_path / "phone.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "12"})
        stored = np.ascontiguousarray(np.rot90(MOVING[0], -degrees // 90))
        stream.codec_context.height, stream.codec_context.width = stored.shape[:2]
        stream.set_display_rotation(degrees)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "bgr24")) + stream.encode(None))
    ffmpeg("-i", path, tmp_path / "as players show it.png")
    (shot,) = shots(path)
    assert shot.size == (320, 240)
    assert difference(shot.grey(), grey(MOVING[0])) < 2
    assert difference(shot.colour(), cv2.imread(str(tmp_path / "as players show it.png"))) < 3


def test_a_variable_frame_rate_keeps_its_times(plain, tmp_path):
    ffmpeg("-i", plain, "-vf", "select='lt(n,3)+eq(n,20)+gt(n,47)'", "-vsync", "vfr", tmp_path / "a.mkv")
    assert [shot.time for shot in shots(tmp_path / "a.mkv")] == [0, 0.04, 0.08, 0.8, 1.92, 1.96]


@pytest.mark.parametrize("name", ["bare.h264", "b-frames.avi"])
def test_a_stream_without_timestamps_is_timed_by_its_rate(plain, tmp_path, name):
    ffmpeg("-i", plain, "-c:v", "libx264", "-bf", "3", "-r", "10", "-frames:v", "20", tmp_path / name)
    times = [shot.time for shot in shots(tmp_path / name)]
    assert times == pytest.approx([index / 10 for index in range(20)])


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("offset", [0, 6, 40], ids=["length", "header", "picture"])
def test_one_damaged_packet_is_counted_and_later_frames_arrive(tmp_path, codec, offset):
    path = write_video(tmp_path / "a.mp4", MOVING, codec=codec)
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[15]
    content = bytearray(path.read_bytes())
    content[packet.pos + offset : packet.pos + packet.size] = random.Random(0).randbytes(packet.size - offset)
    path.write_bytes(content)
    damage = []
    found = shots(path, on_damage=damage.append)
    # FFmpeg's H.265 decoder turns any bits into some picture, so it cannot notice damage there.
    assert damage or (codec, offset) == ("libx265", 40)
    assert [shot.time for shot in found[-30:]] == [index / 25 for index in range(20, 50)]
    assert difference(found[-1].grey(), grey(MOVING[-1])) < 2


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
@pytest.mark.parametrize("share", [0.5, 0.7])
def test_a_cut_file_gives_what_it_has_and_says_so(plain, tmp_path, suffix, share):
    ffmpeg("-i", plain, "-c", "copy", "-movflags", "faststart", path := tmp_path / f"a{suffix}")
    assert len(shots(path)) == 50
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share) + 1])
    found = []
    with pytest.raises(SourceError, match="cut short"):
        found.extend(read(Camera(source=str(path))))
    assert 15 < len(found) < 50


def test_a_trimmed_file_and_one_with_longer_sound_are_not_taken_for_cut(plain, tmp_path):
    ffmpeg("-ss", "0.5", "-i", plain, "-t", "1", "-c", "copy", tmp_path / "trimmed.mp4")
    assert len(shots(tmp_path / "trimmed.mp4")) >= 24
    for name in ("sound.mkv", "sound.mp4"):
        ffmpeg("-i", plain, "-f", "lavfi", "-i", "sine=d=6", "-c:v", "copy", tmp_path / name)
        assert len(shots(tmp_path / name)) == 50


def test_what_is_no_video_is_refused_with_its_cause(tmp_path):
    (tmp_path / "notes.txt").write_text("some words\n" * 500)
    (tmp_path / "noise.mp4").write_bytes(bytes(range(256)) * 20)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder").mkdir()
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    causes = {"gone.mp4": "No such file", "gone.jpg": "No such file", "folder": "no picture"}
    causes |= {"empty.mp4": "the file is empty", "sound.wav": "not a video: it has only sound"}
    for name in (*causes, "notes.txt", "noise.mp4"):
        with pytest.raises(SourceError, match=f"{name}: {causes.get(name, 'not a video')}"):
            shots(tmp_path / name)


def test_a_looped_file_is_sampled_paced_and_never_ends(tmp_path):
    path, started = write_video(tmp_path / "a.mp4", MOVING[:10], rate=20), time.monotonic()
    found = first(13, str(path), loop=True)
    assert time.monotonic() - started >= 1.2
    assert [(shot.index, shot.time) for shot in found] == [(index, index / 10) for index in range(13)]
    assert np.array_equal(found[1].grey(), found[11].grey())


def test_a_missing_webcam_is_named():
    assert failure("63").startswith("/dev/video63: No such file")
