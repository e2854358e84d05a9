"""Workers that die, and messages that are lost or bad."""

import signal
import time

import pytest

from facestream.transport.connection.keys import MESSAGE_VERSION
from facestream.transport.control.members import Member, leave
from facestream.transport.queues.dead import MAX_ATTEMPTS
from facestream.transport.queues.group_queue import GROUP
from facestream.transport.queues.routing import MAX_MESSAGE_BYTES
from tests.support import media
from tests.support.pipeline import assert_balanced, assert_tracks_end_once, swaying
from tests.support.waiting import until

#: Without differencing, even a repeated picture passes through every stage.
EVERY_STAGE = {"differencing": False, "search_interval_seconds": 0}
#: The width of the picture on which an altered stage fails.
POISON = 333


def test_a_track_outlives_each_worker_that_holds_it_and_ends_once(pipeline, tmp_path):
    # The face keeps still, because a new feeder plays the clip from its start.
    clip = media.write_video(tmp_path / "still.mp4", [media.scene()] * 25)
    pipeline.configure(cameras={"door": {"source": clip, "loop": True}}).start()
    until(lambda: pipeline.events("door", "face_entered"), 60)

    for stage in "arbitrate", "difference", "feed":
        pipeline.worker(stage)
    pipeline.wait_for_workers()
    for stage in "arbitrate", "difference", "feed":
        pipeline.workers[stage][0].signal(signal.SIGKILL)
    until(lambda: len(pipeline.status().workers) == 5)
    pipeline.flows("door", 10)
    assert [face["track"] for face in pipeline.results("door")[-1]["faces"]] == [1]
    assert [event["type"] for event in pipeline.events()] == ["camera_up", "face_entered"]

    # With no feeder left to say so, arbitrate itself finds the camera silent.
    pipeline.workers["feed"][1].signal(signal.SIGKILL)
    until(lambda: pipeline.events("door", "camera_down"))
    assert [event["reason"] for event in pipeline.events("door", "face_left")] == ["silent"]
    assert_tracks_end_once(pipeline.events())
    assert_balanced(pipeline)
    assert pipeline.status().limiting == "feed"


def test_a_still_face_sent_as_changes_stays_in_every_result_when_arbitrate_is_replaced(pipeline, tmp_path):
    clip = media.write_video(tmp_path / "still.mp4", [media.scene()] * 25)
    pipeline.configure(cameras={"door": {"source": clip, "loop": True, "changes_only": True}})
    pipeline.start("feed", "scan", "verify", "arbitrate")
    until(lambda: pipeline.events("door", "face_entered"), 60)

    pipeline.start("arbitrate").workers["arbitrate"][0].stop()
    pipeline.flows("door", 15)

    assert {tuple(face["track"] for face in result["faces"]) for result in pipeline.results("door")} == {(1,)}


def test_a_file_resumes_where_its_killed_feeder_left_it_and_sigterm_loses_nothing(pipeline, tmp_path):
    clip = media.write_video(tmp_path / "door.mp4", swaying(50, (200, 150)) * 8)
    pipeline.start("difference", "scan", "verify", "arbitrate", arbitrate=("wait", 0.005))
    feed = pipeline.command("feed", clip)
    pipeline.flows("door", 50)

    feed.signal(signal.SIGKILL)
    assert pipeline.camera("door").received < 400
    assert pipeline.workers["scan"][0].stop() == 0
    scan = pipeline.queue("scan", "door")
    assert pipeline.call("XPENDING", scan, GROUP)[0] == 0
    pipeline.worker("scan")

    assert pipeline.command("feed", clip).wait() == 0
    assert [result["frame"] for result in pipeline.results()] == list(range(400))
    assert_tracks_end_once(pipeline.events())


def test_trimmed_entries_and_expired_pixels_are_counted_and_nothing_stays_pending(pipeline, face):
    pipeline.configure(defaults=EVERY_STAGE).start(scan=("wait", 600))
    scan = pipeline.queue("scan", "door")
    for number in range(1, 4):
        pipeline.send("door", face, number, lossless=True)
    until(lambda: pipeline.call("XLEN", scan) == 3 and pipeline.call("XPENDING", scan, GROUP)[0])

    pipeline.workers["scan"][0].signal(signal.SIGKILL)
    pipeline.call("XTRIM", scan, "MAXLEN", 1)
    for key in pipeline.find_keys("*:pixels:*"):
        pipeline.call("PEXPIRE", key, 1)
    pipeline.worker("scan")

    pipeline.settled("door", 3)
    assert pipeline.drops("door") == {("arbitrate", "lost"): 2, ("scan", "expired"): 1}
    until(lambda: pipeline.call("XPENDING", scan, GROUP)[0] == 0)
    pipeline.send("door", face, "after")
    until(lambda: len(pipeline.results()) == 2)
    assert [(each["id"], each.get("error")) for each in pipeline.results()] == [
        ("3", "expired: dropped at scan"),
        ("after", None),
    ]
    assert_balanced(pipeline)


def test_bad_messages_become_dead_letters_and_the_camera_carries_on(pipeline, face):
    pipeline.configure(defaults=EVERY_STAGE, limits={"max_age_seconds": 60}).start(verify=("raise", POISON))
    huge = ["envelope", bytes(MAX_MESSAGE_BYTES + 1)]
    for stage in "difference", "scan", "verify", "arbitrate":
        for fields in ["what", "ever"], ["envelope", b"\xc1"], huge:
            pipeline.call("XADD", pipeline.queue(stage, "door"), "*", *fields)

    for name in "first", "cursed", "last":
        pipeline.send("door", media.scene((POISON, 240)) if name == "cursed" else face, name)

    pipeline.settled("door", 3)
    first, cursed, last = pipeline.results()
    assert (first["id"], cursed["id"], last["id"]) == ("first", "cursed", "last")
    assert cursed["error"].startswith("failed: ZeroDivisionError: a fault in the stage")
    assert pipeline.drops("door") == {("verify", "failed"): 1}
    kinds = sorted(letter["reason"].partition(":")[0] for letter in pipeline.dead_letters())
    assert kinds == ["failed", *["malformed"] * 8, *["oversized"] * 4]

    for _ in range(1500):
        pipeline.call("XADD", pipeline.queue("scan", "door"), "*", "what", "ever")
    until(lambda: not pipeline.call("XLEN", pipeline.queue("scan", "door")))
    assert 1000 <= pipeline.status().dead_letters <= 1100


@pytest.mark.parametrize(
    "stage", ["feed", "scan", "difference", pytest.param("arbitrate", marks=pytest.mark.soak)]
)
def test_a_frame_that_crashes_whatever_works_on_it_is_given_up(pipeline, face, stage):
    pipeline.configure(defaults=EVERY_STAGE).start(**{stage: ("crash", POISON)})
    first, poison, last = (
        pipeline.send("door", picture, lossless=True) for picture in (face, media.scene((POISON, 240)), face)
    )

    def has_recovered():
        if not pipeline.workers[stage][-1].running:
            # As a supervisor would, so that the next worker need not wait for the lease to run out.
            for worker in pipeline.status().workers:
                if worker.stage == stage:
                    leave(pipeline.link, Member(stage, worker.id))
            pipeline.worker(stage, altered=("crash", POISON))
        return any(result["entry"] == last for result in pipeline.results())

    until(has_recovered, 120)
    assert [result["entry"] for result in pipeline.results()] == [first, last]
    assert pipeline.drops("door") == {(stage, "crashed"): 1}
    (letter,) = pipeline.dead_letters()
    assert (letter["camera"], letter["entry"]) == ("door", poison)
    if stage == "feed":  # only its children decode pictures
        assert len(pipeline.workers[stage]) == 1
    elif stage != "arbitrate":  # there, a frame may wait behind the entry that is being tried
        assert len(pipeline.workers[stage]) == 1 + MAX_ATTEMPTS + 1  # once in a batch, then alone


def test_a_worker_that_does_not_fit_the_pipeline_refuses_to_start(pipeline):
    pipeline.start("scan")
    pipeline.configure(redis={"partitions": 64})
    misfit = pipeline.worker("verify", "--config", pipeline.config)
    assert misfit.wait() == 4
    assert "has 16 partitions, and this worker has 64" in misfit.stderr

    (running,) = pipeline.workers["scan"]
    running.signal(signal.SIGSTOP)
    members = pipeline.link.keys.control("members")
    pipeline.call("ZADD", members, (time.time() + 600) * 1000, "a worker of a later release")
    pipeline.call("SET", pipeline.link.keys.control("format"), '{"version":99,"partitions":16}')
    misfit = pipeline.worker("verify")
    assert misfit.wait() == 4
    assert f"message version 99, this release {MESSAGE_VERSION}" in misfit.stderr


def test_a_burst_of_sigterms_stops_an_idle_worker_as_one_does(pipeline):
    pipeline.start()
    for (worker,) in pipeline.workers.values():
        for _ in range(2000):
            worker.signal(signal.SIGTERM)
    # The last of them may arrive when Python has already put the default handler back.
    assert {worker.wait(30) for (worker,) in pipeline.workers.values()} <= {0, -signal.SIGTERM}
