"""What is decoded of a live stream: under sampling, overload and standby. Packets bring their own times."""

import threading
import time
from contextlib import closing

import av
import numpy as np
import pytest

from benchmarks import standby
from facestream.config import Camera
from facestream.detector.grey import to_grey
from facestream.errors import SourceError
from facestream.sources import LiveSource, Shot, Skipped, live
from facestream.sources.packets import Packet
from facestream.sources.sampling import LiveDecoder
from facestream.sources.timing import Pacer
from facestream.sources.video import open_looped
from tests.sources.watching import camera, first
from tests.support.media import difference, ffmpeg, scene, write_video
from tests.support.waiting import until

MOVING = [scene(left=index / 100) for index in range(50)]


@pytest.fixture(scope="module")
def moving(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "moving.mp4", MOVING)


class Stream:
    """A file, as a camera at 25 fps whose packets arrive on time."""

    def __init__(self, path, **settings):
        self._items, self.count, self.damage = open_looped(str(path)), 0, []
        self.video = next(self._items)
        self.decoder = LiveDecoder(self.video, Camera(source="rtsp://door", **settings), self.damage.append)

    def arrive(self, count=1):
        for _ in range(count):
            self.decoder.packets.append(next(self._items)._replace(arrived=self.count / 25))
            self.count += 1

    def play(self, count, **options):
        out = []
        for _ in range(count):
            self.arrive()
            out += self.decoder.take(**options)
        return out


def assert_true_to_their_times(shots, pictures):
    for shot in shots:
        assert difference(shot.grey(), to_grey(pictures[round(shot.time * 25) % len(pictures)])) < 2, (
            shot.time
        )


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_unreferenced_frames_that_sampling_drops_are_not_decoded(moving, tmp_path, codec):
    pattern = "b-adapt=0:bframes=2:b-pyramid=0"
    options = "-x264-params", pattern, "-x265-params", f"log-level=none:{pattern}", "-preset", "superfast"
    ffmpeg("-i", moving, "-c:v", codec, "-crf", "15", *options, tmp_path / "a.mp4")
    stream = Stream(tmp_path / "a.mp4", fps=2)
    shots = stream.play(100)
    assert [shot.time for shot in shots] == pytest.approx(
        [index / 2 for index in range(len(shots))], abs=0.15
    )
    assert len(shots) >= 8
    assert stream.video.context.frame_num < 70
    assert not stream.damage
    assert_true_to_their_times(shots, MOVING)


def test_decoding_that_is_behind_goes_on_from_a_key_frame_and_counts_what_it_skips(moving):
    stream, plain = Stream(moving), Stream(moving).play(100)
    out = stream.play(12)
    stream.arrive(21)
    out += stream.decoder.take(not_before=1.1)  # a key frame waits, from 1.2 s
    stream.arrive(5)
    out += stream.decoder.take(not_before=1.6)  # none does
    out += stream.play(62)
    shots = [item for item in out if isinstance(item, Shot)]
    assert [shot.time for shot in shots] == [
        s.time for s in plain if not (0.47 < s.time < 1.2 or 1.31 < s.time < 1.6)
    ]
    assert len(shots) + sum(item.frames for item in out if isinstance(item, Skipped)) == len(plain)
    assert not stream.damage
    assert_true_to_their_times(shots, MOVING)


def test_a_source_that_nobody_takes_from_stays_bounded_and_says_what_it_lost(moving, monkeypatch):
    monkeypatch.setattr(live, "_MAX_WAITING_ITEMS", 4)
    with closing(LiveSource(camera(str(moving), loop=True), print)) as source:
        until(lambda: (span := source.waiting()) and span[1] - span[0] > 0.7)
        out = source.take()
        assert len(out) <= 6
        assert sum(item.frames for item in out if isinstance(item, Skipped)) >= 1
        shots = until(lambda: [item for item in source.take() if isinstance(item, Shot)])
    assert min(difference(shots[0].grey(), to_grey(picture)) for picture in MOVING) < 2
    source.join(30)
    assert not [thread for thread in threading.enumerate() if thread is source._thread]


def test_a_stream_that_never_decodes_is_reported(moving):
    decoder, noise = Stream(moving).decoder, np.random.default_rng(0)
    with pytest.raises(SourceError, match="cannot be decoded"):
        for second in range(25):
            decoder.packets.append(Packet(av.Packet(noise.bytes(500)), second, second))
            assert decoder.take() == []


def test_only_a_rich_picture_that_is_shrunk_and_gives_no_crops_goes_without_the_loop_filter(moving, tmp_path):
    def last(quantiser, *options, **settings):
        if not (path := tmp_path / f"{quantiser}{len(options)}.mp4").exists():
            ffmpeg(
                "-i", moving, "-frames:v", "10", "-qp", quantiser, "-g", "5", "-bf", "0", tmp_path / "a.mp4"
            )
            ffmpeg("-i", tmp_path / "a.mp4", "-c", "copy", *options, path)
        return Stream(path, fps=25, **settings).play(10)[-1].grey()

    assert 0 < difference(last(26, min_face=36), last(26)) < 1
    assert np.array_equal(last(26, min_face=36, crops=True), last(26))
    assert np.array_equal(last(48, min_face=36), last(48))
    assert last(26, "-metadata:s:v", "rotate=90", min_face=36).shape == (320, 240)


def test_a_burst_is_spread_out_but_jitter_is_not_delayed():
    pacer = Pacer(2, 0.2)
    assert max(pacer.wait_seconds(index / 25, 100 + index // 4 * 0.16) for index in range(40)) <= 0
    assert [pacer.wait_seconds(1.6 + index / 25, 102) for index in range(50)][-1] == pytest.approx(0.78)
    assert pacer.wait_seconds(9000, 103) <= 0


@pytest.mark.parametrize("name", ["bare.h264", "b-frames.avi", "a.ts"])
def test_any_looped_file_keeps_its_speed_across_its_end(moving, tmp_path, name):
    ffmpeg("-i", moving, "-frames:v", "6", "-c:v", "libx264", "-bf", "2", tmp_path / name)
    started, shots = time.monotonic(), first(10, str(tmp_path / name), loop=True, fps=25)
    assert [shot.time for shot in shots] == pytest.approx([index / 25 for index in range(10)], abs=0.05)
    assert time.monotonic() - started > 0.3


#: Nobody for 2 s, somebody for 0.6 s, and nobody for 1.4 s.
VISIT = [np.full_like(MOVING[0], 160)] * 51 + [scene()] * 15 + [np.full_like(MOVING[0], 160)] * 34


@pytest.mark.parametrize(
    "encoding", ["libx264 -bf 0", "libx264 -bf 2", "libx265 -x265-params log-level=none"]
)
def test_standby_decodes_key_frames_until_one_differs_and_then_all_from_the_one_before(
    tmp_path, encoding, monkeypatch
):
    monkeypatch.setattr("facestream.sources.standby._MIN_SWELL_BYTES", 1e9)
    plain = write_video(tmp_path / "plain.mp4", VISIT)
    ffmpeg(
        "-i",
        plain,
        "-c:v",
        *encoding.split(),
        "-g",
        "10",
        "-sc_threshold",
        "0",
        "-crf",
        "15",
        "-preset",
        "superfast",
        tmp_path / "a.mp4",
    )
    stream = Stream(tmp_path / "a.mp4", standby=True, fps=25)
    shots = stream.play(100)
    numbers = [round(shot.time * 25) for shot in shots]
    assert numbers == sorted(set(numbers))
    assert set(range(51, 66)) <= set(numbers)
    assert len([number for number in numbers if 15 < number < 45]) == 3
    assert any(shot.catching_up for shot in shots)
    assert stream.decoder.is_asleep
    assert not stream.damage
    assert_true_to_their_times(shots, VISIT)


def test_packets_that_swell_end_standby_with_no_key_frame(tmp_path):
    empty = [np.full_like(MOVING[0], 160)]
    path = write_video(tmp_path / "a.mp4", empty * 62 + MOVING[:5] + empty * 13, key_every=20)
    numbers = [round(shot.time * 25) for shot in Stream(path, standby=True, fps=25).play(68)]
    assert numbers[20:] == [20, 40, *range(60, 68)]


def test_standby_ends_when_a_camera_is_busy_and_never_begins_with_rare_key_frames(tmp_path, monkeypatch):
    monkeypatch.setattr("facestream.sources.standby._MIN_SWELL_BYTES", 1e9)
    stream = Stream(write_video(tmp_path / "a.mp4", [scene((160, 120))] * 20), standby=True, fps=25)
    stream.play(35)
    assert stream.decoder.is_asleep
    assert [round(shot.time * 25) for shot in stream.play(25, busy=True)] == list(range(31, 60))
    stream.play(5, busy=True)
    assert len(stream.play(4)) == 1, "it sleeps again at once, since its last key frame showed no change"
    assert [round(shot.time * 25) for shot in stream.play(3, busy=True)] == list(range(66, 72))
    rare = write_video(tmp_path / "b.mp4", [scene((160, 120))] * 150, key_every=150)
    assert len(Stream(rare, standby=True, fps=25).play(400)) == 400


@pytest.mark.parametrize("is_constant", [True, False], ids=["constant bit rate", "variable"])
def test_standby_loses_no_seeded_visit_and_sees_each_from_its_start(is_constant):
    visits = standby.seeded_visits(2, 2.1, 3, 360, 7, seed=1)
    plain, asleep = standby.watch(visits, is_constant)
    seen = [visit for visit in visits if plain.first_sighting(visit)]
    assert seen
    for visit in seen:
        assert asleep.first_sighting(visit)[0] < plain.first_sighting(visit)[0] + 0.35
    assert asleep.frames < 0.9 * plain.frames
