"""What a camera's feed sends, and to which stage."""

import msgspec
import numpy as np
import pytest

from facestream.runtime.feed.captures import Break
from facestream.runtime.feed.inboxes import posted
from facestream.stages.messages import Ended
from facestream.transport.control.records import ArbitrateRecord
from facestream.transport.queues.routing import route
from facestream.transport.streams.inboxes import Posting
from tests.feed.bench import WALL, capture, open_feed, plan, send

NOW = 1000.0


def routes(batch):
    return [(route(envelope), bool(pixels)) for envelope, pixels in batch.messages]


def frames(batch):
    return [envelope.frame for envelope, _ in batch.messages if envelope.frame]


def test_only_a_search_visits_difference_and_a_frame_that_nobody_reads_is_neither_shrunk_nor_stored():
    feed = open_feed()
    assert routes(send(feed, [capture(feed, 0, NOW), capture(feed, 0.1, NOW)], NOW)) == [
        ("difference", True),
        ("arbitrate", True),  # the search may start a track
    ]

    feed.observe(ArbitrateRecord(settled=2))
    quiet = capture(feed, 0.2, NOW)
    batch = send(feed, [quiet, capture(feed, 0.3, NOW)], NOW)
    assert routes(batch) == [("arbitrate", False), ("difference", True)]
    assert quiet.original.conversions == 0

    feed.observe(ArbitrateRecord(settled=4, following=True))
    assert routes(send(feed, [capture(feed, 0.4, NOW)], NOW)) == [("arbitrate", True)]


def test_a_still_goes_straight_to_scan_at_full_size_and_an_unrelated_picture_is_searched_at_once():
    feed = open_feed()
    pictures = [capture(feed, 0.01 * n, NOW, picture) for n, picture in enumerate([WALL, WALL, WALL // 2])]
    for picture in pictures:
        picture.is_picture = True
    batch = send(feed, [*pictures, capture(feed, 0.03, NOW, still=True)], NOW)

    assert [stage for stage, _ in routes(batch)] == ["difference", "arbitrate", "difference", "scan"]
    assert [frame.size for frame in frames(batch)] == [(32, 24)] * 3 + [(64, 48)]


def test_time_moves_on_at_once_after_a_burst_of_lossless_pictures():
    feed = open_feed()
    burst = send(feed, [capture(feed, n / 200, NOW, lossless=True) for n in range(600)], NOW)
    feed.observe(ArbitrateRecord(settled=600))
    after = send(feed, [capture(feed, 3 + n / 10, NOW) for n in range(1, 5)], NOW)

    assert frames(burst)[-1].time == pytest.approx(59.9)
    assert np.diff([frame.time for frame in frames(after)]) == pytest.approx([0.1] * 3)
    assert "difference" in [stage for stage, _ in routes(after)][:3]


def test_a_camera_that_is_dead_from_the_start_is_reported_once_with_its_cause_whoever_feeds_it():
    feed = open_feed(source="rtsp://127.0.0.1/door")
    first = send(feed, [Break("down", "Connection refused")], NOW)
    again = send(feed, [Break("down", "no answer")], NOW)
    heir = open_feed(again.record, source="rtsp://127.0.0.1/door")

    assert [each.body for each, _ in first.messages] == [
        Ended(1, "down", "Connection refused", never_up=True)
    ]
    assert not again.messages + send(heir, [Break("down", "no answer")], NOW).messages


def test_a_producer_is_waited_for_at_its_own_rate_and_one_that_never_sends_is_down():
    feed, silences = open_feed(), []
    for second in range(1, 100):
        feed.notice_silence(NOW + second)
        arrived = [capture(feed, second, NOW + second)] * (second % 10 == 0 and second < 60)
        silences += [second for each, _ in send(feed, arrived, NOW + second).messages if not each.frame]
        feed.observe(ArbitrateRecord(settled=feed.record.next, finished=feed.record.next))
        if second == 55:
            assert feed.record.received_fps == feed.record.finished_fps == pytest.approx(0.1)

    assert silences == [9, 19, 81]  # before its first picture, before its rate is known, and at its end


@pytest.mark.parametrize(
    ("edit", "ends"),
    [
        ({"masks": [[[0, 0], [1, 0], [1, 1]]]}, []),
        ({"fps": 5, "timeout_seconds": 20}, []),
        ({"rotate": 90}, ["changed"]),
        ({"source": "rtsp://127.0.0.1/yard"}, ["changed"]),
    ],
)
def test_only_another_picture_ends_a_cameras_tracks(edit, ends):
    door = {"source": "rtsp://127.0.0.1/door"}
    feed = open_feed(**door)
    stored = send(feed, [capture(feed, 0, NOW)], NOW).record

    edited = open_feed(stored, **door | edit)

    assert edited.record.settings == plan(**door | edit).digest
    assert [each.body.reason for each, _ in send(edited, [], NOW).messages] == ends


def test_a_recording_has_the_same_epoch_and_times_in_each_replay_and_a_jump_in_it_starts_another():
    feed, times = open_feed(), [5000.0, 5000.5, 5003.0, 9000.0]
    replays = [
        send(
            feed,
            [capture(feed, n / 1000, NOW, lossless=True, at=at) for n, at in enumerate(times)],
            NOW + run,
        )
        for run in range(2)
    ]

    for replay in replays:
        found = [(frame.epoch, frame.time) for frame in frames(replay)]
        assert found == [(5_000_000, 0), (5_000_000, 0.5), (5_000_000, 3), (9_000_000, 0)]
    assert [len(replay.messages) for replay in replays] == [5, 6]
    assert feed.record.phase == "up"


def test_a_feeder_that_takes_a_file_over_sends_what_the_first_would_have_sent():
    def sent(batch):
        return [msgspec.msgpack.encode([each.body, each.pixels]) for each, _ in batch.messages]

    feed = open_feed(source="door.mp4")
    stored = send(feed, [capture(feed, n / 10, NOW) for n in range(5)], NOW).record
    heir = open_feed(stored, owner="heir", source="door.mp4")

    one, other = (
        send(each, [capture(each, n / 10, NOW) for n in range(5, 12)], NOW) for each in (feed, heir)
    )
    assert sent(one) == sent(other)


@pytest.mark.parametrize(
    ("field", "seconds"),
    [(b"1767225600.5", 1767225600.5), (b"2026-01-01T01:00:00+01:00", 1767225600)]
    + [(bad, None) for bad in (b"", b"nan", b"inf", b"-1", b"1767225600000", b"yesterday", b"\xff")],
)
def test_a_producers_time_is_read_or_refused_with_its_picture(field, seconds):
    picture = posted("door", "inbox", Posting(b"1-0", b"image", b"7", field, False), 16, NOW)

    assert (picture.frame.at, picture.frame.id) == (seconds, "7")
    assert picture.fault is None if seconds else "`at` should be" in picture.fault[1]
