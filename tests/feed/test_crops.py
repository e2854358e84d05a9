"""Each track's best face."""

import cv2
import numpy as np

from facestream.runtime.feed.captures import Break
from facestream.runtime.feed.crops import quality
from facestream.stages.messages import Ended
from facestream.transport.control.records import ArbitrateRecord, Sighting
from facestream.transport.streams import faces
from tests.feed.bench import Photo, capture, open_feed, send
from tests.support import media

NOW = 1000.0
SHARP, BOX = media.scene((1280, 720)), (300.0, 190.0, 180.0, 230.0)
BLURRED = cv2.GaussianBlur(SHARP, (0, 0), 5)


def show(feed, picture, box=BOX, tracks=("door:1:1",)):
    """One frame, what arbitrate says of it, and the crops that follow."""
    number = feed.record.next
    send(feed, [capture(feed, number / 2, NOW, picture)], NOW)
    sightings = [Sighting(number, track_id, 1, box, 0.9) for track_id in tracks]
    feed.observe(ArbitrateRecord(number + 1, following=True, track_ids=list(tracks), sightings=sightings))
    if cut := feed.best_faces.cutting(feed.plan.camera):
        cut()
        feed.best_faces.is_cutting = False
    return send(feed, [], NOW).crops


def test_a_track_gives_its_first_face_each_clearly_better_one_and_the_best_again_at_its_end():
    feed = open_feed(crops=True)
    crops = [entry for picture in (BLURRED, BLURRED, SHARP, SHARP, BLURRED) for entry in show(feed, picture)]
    crops += show(feed, SHARP, tracks=())

    assert [(entry.crop.kind, entry.crop.frame) for entry in crops] == [
        ("first", 0),
        ("better", 2),
        ("final", 2),
    ]
    assert len({entry.crop.id for entry in crops}) == 3
    picture, (x, y, width, height) = (
        cv2.imdecode(np.frombuffer(crops[-1].jpeg, np.uint8), 1),
        crops[-1].crop.crop_box,
    )
    assert picture.shape == (460, 360, 3)
    face = picture[round(y) : round(y + height), round(x) : round(x + width)]
    assert media.difference(face, SHARP[190:420, 300:480]) < 3


def test_a_larger_or_sharper_face_is_better_and_a_brighter_one_is_not():
    small = cv2.resize(SHARP, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    best = quality(Photo(SHARP), BOX, 0.8)

    assert quality(Photo(small), tuple(side / 4 for side in BOX), 0.99) < best
    assert quality(Photo(BLURRED), BOX, 0.9) < best
    assert 0.95 < quality(Photo(SHARP // 2), BOX, 0.8) / best < 1.05


def test_a_face_at_the_edge_is_cut_to_the_picture():
    for box in (0, 0, 60, 60), (1275, 715, 5, 5), (1280, 720, 0, 0):
        ((crop, jpeg),) = show(open_feed(snapshots=True), SHARP, box)
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).size
        assert min(crop.crop_box) >= 0
        assert crop.snapshot == "door/1-1.face.jpg"


def test_an_end_waits_for_the_frames_in_flight_and_brings_the_final_faces_of_an_earlier_feeder_too():
    (first,) = show(open_feed(crops=True), SHARP)
    feed = open_feed(crops=True)
    feed.best_faces.resume([first])

    assert len(send(feed, [capture(feed, 0, NOW), Break("down")], NOW).messages) == 1
    feed.observe(ArbitrateRecord(1, track_ids=["door:1:1"]))
    batch = send(feed, [], NOW)

    assert [type(envelope.body) for envelope, _ in batch.messages] == [Ended]
    assert [(entry.crop.kind, entry.jpeg) for entry in batch.crops] == [("final", first.jpeg)]


def test_the_stream_keeps_to_its_bytes_and_its_age_and_expires(link):
    key = link.keys.faces
    for second in range(1, 101):
        link.call(key, "XADD", key, f"{1000 * second}-0", "image", bytes(50_000))

    faces.trim(link, 100, 2**30, 49.5)
    assert link.call(key, "XLEN", key) == 50
    faces.trim(link, 100, 10**6, 49.5)
    assert 12 <= link.call(key, "XLEN", key) <= 20
    assert 0 < link.call(key, "PTTL", key) <= 49_500
