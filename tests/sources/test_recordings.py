"""Files as recorders, phones and editors save them."""

import errno
import json
import os
import random
import sys
import time
from datetime import UTC, datetime

import av
import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest

from facestream.config import Camera, validated
from facestream.config.times import time_in_name
from facestream.errors import SettingError, SourceError
from facestream.sources import read
from facestream.sources.pictures import Picture
from tests.support.media import difference, ffmpeg, jpeg, scene, write_video

SCENE = scene()
PAGES = [scene(left=left) for left in (0.1, 0.3, 0.5)]
NOON = datetime(2025, 6, 1, 12, tzinfo=UTC).timestamp()


def shots(path, on_damage=print, **settings):
    return list(read(Camera(source=str(path), **settings), on_damage=on_damage))


@pytest.fixture
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_turns_video_and_pictures_clockwise_after_their_own_tags(tmp_path, degrees):
    stored = np.ascontiguousarray(np.rot90(SCENE, degrees // 90))
    exif = PIL.Image.Exif()
    exif[274] = 2
    PIL.Image.fromarray(stored[:, ::-1, ::-1]).save(tmp_path / "mirrored.png", exif=exif)
    found = shots(write_video(tmp_path / "a.mp4", [stored]), rotate=degrees)
    found += [
        *shots(tmp_path / "mirrored.png", rotate=degrees),
        Picture(jpeg(stored), Camera(rotate=degrees)),
    ]
    for shot in found:
        assert shot.size == (320, 240)
        assert difference(shot.colour(), SCENE) < 4
        assert difference(shot.grey(), cv2.cvtColor(SCENE, cv2.COLOR_BGR2GRAY)) < 3


@pytest.mark.parametrize(
    ("stored", "settings", "shown"),
    [
        ((960, 1080), {}, (1920, 1080)),
        ((640, 720), {}, (1280, 720)),
        ((704, 288), {}, (704, 528)),
        ((960, 1080), {"aspect": "8:9"}, (960, 1080)),
        ((240, 240), {"aspect": "4:3"}, (320, 240)),
        ((240, 240), {"aspect": "4:3", "rotate": 90}, (240, 320)),
        ((720, 1280), {}, (720, 1280)),
    ],
)
def test_a_recorders_squeezed_size_is_stretched_and_aspect_overrides_it(tmp_path, stored, settings, shown):
    (shot,) = shots(write_video(tmp_path / "a.mp4", [cv2.resize(SCENE, stored)]), **settings)
    assert shot.size == shot.grey().shape[::-1] == shown


@pytest.mark.parametrize(
    "settings",
    [{"rotate": 45}, {"aspect": "wide"}, {"aspect": "0:0"}, {"aspect": "99:1"}, {"start": "last night"}]
    + [{"start_pattern": pattern} for pattern in ("%H%M", "%Y%m%d%H%H", "%Y%m%d%H%Q", "%Y%m%d%I")],
    ids=str,
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(SettingError, match=f"^{next(iter(settings))}: "):
        validated(Camera, **settings)


def test_only_a_setting_of_the_source_changes_its_key():
    key = Camera(source="rtsp://door").source_key
    for settings in (
        {"masks": [[[0, 0], [1, 0], [1, 1]]]},
        {"standby": True},
        {"min_face": 50},
        {"crops": True},
    ):
        assert Camera(source="rtsp://door", **settings).source_key == key
    for settings in {"source": "rtsp://yard"}, {"rotate": 90}, {"verify_tls": False}, {"loop": True}:
        assert Camera(**{"source": "rtsp://door"} | settings).source_key != key


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_of_two_video_tracks_the_default_is_read_or_else_the_larger(tmp_path, suffix):
    small, large = (write_video(tmp_path / f"{n}.mp4", [scene((n, 120))] * 3) for n in (160, 200))
    for first, second, options in (
        (large, small, ["0", "-disposition:1", "default"]),
        (small, large, ["default", "-disposition:1", "default"]),
    ):
        ffmpeg(
            "-i",
            first,
            "-i",
            second,
            "-map",
            "0",
            "-map",
            "1",
            "-c",
            "copy",
            "-disposition:0",
            *options,
            tmp_path / f"a{suffix}",
        )
        assert [shot.size for shot in shots(tmp_path / f"a{suffix}")] == [(int(second.stem), 120)] * 3


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png", ".tif"])
def test_every_frame_of_an_animation_and_every_page_of_a_tiff_is_read(tmp_path, suffix):
    cover, *others = (PIL.Image.fromarray(page[..., ::-1]) for page in PAGES)
    cover.save(tmp_path / f"a{suffix}", save_all=True, append_images=others, duration=250)
    found = shots(tmp_path / f"a{suffix}")
    step = 0.1 if suffix == ".tif" else 0.25
    assert [(shot.page, shot.time) for shot in found] == [(page, round(page * step, 2)) for page in range(3)]
    assert max(difference(shot.colour(), page) for shot, page in zip(found, PAGES, strict=True)) < 4


def test_a_phones_second_image_is_no_page(tmp_path):
    cover, preview = (PIL.Image.fromarray(page) for page in PAGES[:2])
    cover.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    assert [shot.codec for shot in shots(tmp_path / "a.jpg")] == ["jpeg"]


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_heic_is_read_upright_or_the_error_names_the_extra(tmp_path, name, monkeypatch):
    exif = PIL.Image.Exif()
    exif[274] = 6
    stored = PIL.Image.fromarray(SCENE[..., ::-1]).rotate(90, expand=True)
    pillow_heif.from_bytes("RGB", stored.size, stored.tobytes()).save(tmp_path / name, exif=exif.tobytes())
    (shot,) = shots(tmp_path / name)
    assert difference(shot.colour(), SCENE) < 5
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(SourceError, match="install the `heic` extra"):
        shots(tmp_path / name)


def test_a_folder_of_segments_is_one_camera_and_a_bad_one_costs_only_itself(tmp_path):
    for name, page in zip(("2.mp4", "10.ts", "11.mkv"), PAGES, strict=True):
        write_video(tmp_path / name, [page] * 5)
    (tmp_path / "3.mp4").write_bytes((tmp_path / "2.mp4").read_bytes()[:900])
    damage = []
    found = shots(tmp_path, damage.append)
    assert [(shot.index, shot.time) for shot in found] == [(index, index / 25) for index in range(15)]
    assert max(difference(shot.colour(), PAGES[shot.index // 5]) for shot in found) < 4
    assert damage == [f"{tmp_path / '3.mp4'}: not a video, or cut short before its index"]


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("ch01_20250601140000_20250601150000.mp4", "%Y%m%d%H%M%S"),
        ("serial 99999999_999999 20250601_140000.mp4", "%Y%m%d_%H%M%S"),
        ("2025-06-01/14/door/00.00.mp4", "%Y-%m-%d/%H/*/%M.%S"),
        ("door (01.06.25) 02-00PM.avi", "(%d.%m.%y) %I-%M%p"),
        ("2025-06-01T1200Z.mkv", "%Y-%m-%dT%H%M%z"),
        (f"door-{NOON:.0f}.ts", "%s"),
    ],
)
def test_a_time_is_read_from_a_name_as_local_unless_it_says_otherwise(berlin, path, pattern):
    assert time_in_name(path, Camera(start_pattern=pattern).start_pattern) == NOON


def test_each_frame_of_a_recording_carries_its_true_time(berlin, tmp_path):
    for name in "01-06-2025 14.00.00.mp4", "02-05-2025 14.00.00.mp4":
        path = write_video(tmp_path / name, [SCENE] * 2)
    month = 30 * 86400
    found = shots(tmp_path, start_pattern="%d-%m-%Y %H.%M.%S")
    assert [shot.at - NOON for shot in found] == pytest.approx([-month, 0.04 - month, 0, 0.04], abs=1e-4)
    assert [shot.time for shot in found] == [0, 0.04, month, month + 0.04]
    assert [shot.at for shot in shots(path, start="2025-06-01 14:00")] == [NOON, NOON + 0.04]
    assert [shot.at for shot in shots(path)] == [None, None]
    with pytest.raises(SourceError, match="its name holds no time like %s"):
        shots(tmp_path, start_pattern="%s")


@pytest.mark.parametrize(
    "settings", [{}, {"start": "2025-06-01T12:00Z"}, {"start_pattern": "%Y%m%d%H"}], ids=str
)
def test_a_recorders_thumbnails_change_nothing_about_its_videos(tmp_path, settings):
    def facts():
        return [(shot.source, shot.index, shot.time, shot.at) for shot in shots(tmp_path, **settings)]

    for hour in 12, 13:
        write_video(tmp_path / f"20250601{hour}.mp4", [SCENE] * 2)
    alone = facts()
    for hour in 12, 13:
        (tmp_path / f"20250601{hour}.jpg").write_bytes(jpeg(SCENE))
    *videos, (_, _, first_time, _), (_, _, second_time, _) = facts()
    assert videos == alone
    assert second_time - first_time == pytest.approx(3600 if "start_pattern" in settings else 0.1)


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch):
    def scandir(path, original=os.scandir):  # permissions do not hold for root
        if path.endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return original(path)

    (tmp_path / "locked").mkdir()
    (tmp_path / "a.jpg").write_bytes(jpeg(SCENE))
    monkeypatch.setattr(os, "scandir", scandir)
    reports = []
    assert len(shots(tmp_path, reports.append)) == 1
    assert reports == [f"{tmp_path / 'locked'}: Permission denied"]


def test_detect_prints_pages_segments_and_true_times_and_draws_masks_and_zones(facestream, tmp_path):
    (tmp_path / "night").mkdir()
    cv2.imwritemulti(str(tmp_path / "night/202506011159.tif"), PAGES[:2])
    for minute in "00", "01":
        write_video(tmp_path / f"night/2025060112{minute}.mp4", [SCENE] * 2)
    areas = {
        "masks": [[[0.7, 0], [1, 0], [1, 0.4], [0.7, 0.4]]],
        "zones": {"till": [[0.6, 0.6], [0.9, 0.6], [0.9, 0.9]]},
    }
    (tmp_path / "a.yaml").write_text(json.dumps({"defaults": areas}))
    options = "--start-pattern", "%Y%m%d%H%M", "--config", "a.yaml", "--draw", "out"
    process = facestream("detect", "night", *options, cwd=tmp_path, env={"TZ": "UTC"})
    assert process.wait(60) == 0, process.stderr
    assert [(line["frame"], line["at"][11:], len(line["faces"])) for line in process.lines()] == [
        (0, "12:00:00.000Z", 1),
        (1, "12:00:00.040Z", 1),
        (2, "12:01:00.000Z", 1),
        (3, "12:01:00.040Z", 1),
        (0, "11:59:00.000Z", 1),
        (1, "11:59:00.100Z", 1),
    ]
    drawn = shots(tmp_path / "out")
    assert len(drawn) == 6
    for shot in drawn:
        changed = np.abs(shot.grey().astype(int) - 162) > 30
        assert changed[10:80, 260:310].all()
        assert changed[150:210, 286:289].any(axis=1).all()
        assert not changed[100:120, 240:].any()


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".ts", ".flv", ".asf", ".vob", ".mov", ".h264"])
@pytest.mark.parametrize("fault", ["packet", "block"])
def test_damage_in_any_container_is_counted_and_later_frames_arrive(tmp_path, suffix, fault):
    moving = [scene(left=index / 100) for index in range(50)]
    plain = write_video(tmp_path / "plain.mp4", moving)
    start_codes = ["-bsf:v", "h264_mp4toannexb"] * (suffix in (".asf", ".vob"))
    ffmpeg("-i", plain, "-c", "copy", *start_codes, path := tmp_path / f"a{suffix}")
    with av.open(str(plain)) as container:
        packet = bytes(list(container.demux(video=0))[15])
    content = bytearray(path.read_bytes())
    start = content.index(packet[6:26])
    # A lost block of the disk takes the container's own headers with it.
    damage = bytes(4096) if fault == "block" else random.Random(0).randbytes(60)
    content[start : start + len(damage)] = damage
    path.write_bytes(content)
    reports = []
    found = shots(path, reports.append)
    assert reports
    assert len(found) >= 30
    assert difference(found[-1].colour(), moving[-1]) < 4
