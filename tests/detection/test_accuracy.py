"""The shipped model against its committed figures."""

import json
from pathlib import Path

import pytest

from facestream import sources
from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.settings import Method
from facestream.offline.replay import replay

FIGURES = json.loads(Path(__file__).with_name("figures.json").read_text())
#: Processors round differently, which moves a face or two across a threshold.
SLACK = 0.006


def evaluate(facestream, *arguments):
    process = facestream("eval", "--json", *arguments)
    assert process.wait(170) == 0, process.stderr
    return json.loads(process.stdout)


def entrances(clip):
    camera = Camera(source=str(clip))
    steps = replay(sources.read(camera), clip.stem, camera, Cascade(Method()))
    return sum(event.type == "face_entered" for step in steps for event in step.outcome.events)


@pytest.mark.parametrize(("name", "false"), [("cmu_mit", 8), ("wider", 22)])
def test_recall_on_pictures_is_as_committed(facestream, shared, name, false):
    (figures,) = evaluate(facestream, shared / "test" / name, "--false", false)["pictures"].values()
    assert figures["recall_at_false"][str(false)] >= FIGURES[name] - SLACK
    assert figures["recall"] >= figures["recall_at_false"][str(false)] - 0.03
    assert figures["false"] <= figures["images"] / 10


@pytest.mark.parametrize("name", ["footage", "clips"])
def test_recall_and_false_boxes_on_video_are_as_committed(facestream, shared, name):
    total, committed = evaluate(facestream, shared / name)["all_clips"], FIGURES[name]
    # One doubtful track that starts, or does not, decides tens of frames.
    assert total["recall"] >= committed["recall"] - 3 * SLACK
    assert total["false_per_1000_frames"] <= 1.5 * committed["false"] + 1
    assert total["empty_false_per_1000_frames"] <= 1.5 * committed["empty_false"] + 1


def test_a_model_of_version_1_has_the_accuracy_that_it_was_released_with(facestream, shared, version_1):
    report = evaluate(facestream, shared / "test/wider", "--false", 22, "--model", version_1)
    (figures,) = report["pictures"].values()
    assert figures["recall_at_false"]["22"] == pytest.approx(0.808, abs=SLACK)
    assert figures["recall"] == pytest.approx(0.803, abs=SLACK)


def test_no_empty_footage_raises_an_event(shared):
    clips = sorted(shared.glob("footage/empty_*.mp4"))
    assert len(clips) == 6
    assert [entrances(clip) for clip in clips] == [0] * 6


@pytest.mark.parametrize(
    ("clip", "visitors"),
    [
        *((f"empty_{place}", 0) for place in ("car_park", "highway", "shelf", "windy_tree")),
        ("newsreader", 1),
        ("light_switch", 1),
        ("two_heads", 2),
        ("hallway", 3),
    ],
)
def test_each_visitor_enters_once(clips, clip, visitors):
    assert entrances(clips / f"{clip}.mp4") == visitors
