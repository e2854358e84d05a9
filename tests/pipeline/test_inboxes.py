"""Cameras that any Redis client feeds."""

import signal

import numpy as np

from facestream.transport.streams.inboxes import INBOX_LENGTH
from tests.support import media
from tests.support.pipeline import assert_balanced
from tests.support.waiting import until


def test_inboxes_are_found_answered_counted_and_bounded(pipeline, face):
    limits = {"max_discovered_cameras": 3, "max_image_mb": 0.1, "max_age_seconds": 30}
    pipeline.configure(limits=limits).start()
    door = "Café {door}: 1"

    # Each picture gets its own answer, with the ids that it came with.
    blank = media.jpeg(np.full((240, 320), 128, np.uint8))
    entries = [pipeline.call("XADD", f"facestream:in:{door}", "MAXLEN", 8, "*", "image", image, "id", f"p{n}")
               for n, image in enumerate([face, blank, face])]  # fmt: skip
    pipeline.settled(door, 3)
    answers = [
        (each["frame"], each["id"], each["entry"], len(each["faces"])) for each in pipeline.results(door)
    ]
    assert answers == [(n, f"p{n}", entries[n].decode(), faces) for n, faces in enumerate([1, 0, 1])]

    # What is no picture becomes a dead letter, and the camera carries on.
    for junk in b"/etc/passwd", face[:200], face + bytes(200_000):
        pipeline.send(door, junk)
    pipeline.call("XADD", f"facestream:in:{door}", "*", "picture", face)
    pipeline.send(door, face, "after")
    pipeline.settled(door, 8)
    assert pipeline.drops(door) == {("feed", "unreadable"): 4}
    assert pipeline.results(door)[-1]["id"] == "after"
    letters = pipeline.dead_letters()
    assert [letter["camera"] for letter in letters] == [door] * 4
    assert "larger than 0.1 MB" in letters[2]["reason"]
    assert max(len(str(letter)) for letter in letters) < 400

    # What MAXLEN trims while nobody reads is counted.
    (feeder,) = pipeline.workers["feed"]
    feeder.signal(signal.SIGSTOP)
    for _ in range(50):
        pipeline.send(door, face)
    feeder.signal(signal.SIGCONT)
    assert pipeline.settled(door, 58).received == 58
    assert pipeline.drops(door)["feed", "trimmed"] >= 50 - INBOX_LENGTH - 1

    # Only so many cameras appear by themselves, and those that came first keep their place.
    for name in "x", "y":
        pipeline.send(name, face)
        pipeline.settled(name, 1)
    for _ in range(20):
        pipeline.call("XADD", "facestream:in:a", "*", "image", face)
    until(lambda: pipeline.call("XLEN", "facestream:in:a") == INBOX_LENGTH)
    assert "max_discovered_cameras is 3" in feeder.stderr
    assert {camera.name for camera in assert_balanced(pipeline)} == {door, "x", "y"}

    # No pixel stays: the inboxes are emptied, and expire.
    until(lambda: not pipeline.call("XLEN", f"facestream:in:{door}"))
    assert all(pipeline.call("TTL", key) > 0 for key in pipeline.find_keys("facestream:in:*"))
    assert not pipeline.find_keys("*:pixels:*")

    # An inbox that is deleted and comes back is read from its start.
    pipeline.call("DEL", "facestream:in:a")  # else it could take the place in the meantime
    pipeline.call("DEL", "facestream:in:x")
    until(lambda: pipeline.send("x", face) and pipeline.camera("x").finished > 2)
    assert not pipeline.drops("x")


def test_a_producer_that_asks_for_no_loss_gets_none_although_workers_are_slow_and_its_feeder_dies(
    pipeline, face
):
    pipeline.configure(limits={"max_age_seconds": 0.1}).start(scan=("wait", 0.02))
    pipeline.worker("feed")
    pipeline.wait_for_workers()

    for number in range(1, 101):
        pipeline.send("door", face, number, lossless=True)
        assert pipeline.call("XLEN", "facestream:in:door") <= INBOX_LENGTH
        if number == 50:
            feeder = until(lambda: pipeline.camera("door").feeder)
            pid = next(worker.pid for worker in pipeline.status().workers if worker.id == feeder)
            next(each for each in pipeline.workers["feed"] if each.pid == pid).signal(signal.SIGKILL)

    assert pipeline.settled("door", 100).dropped == 0
    assert [result["id"] for result in pipeline.results("door")] == [str(number) for number in range(1, 101)]
