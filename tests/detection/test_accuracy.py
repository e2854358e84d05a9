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


@pytest.mark.parametrize(("name", "false"), [("cmu_mit", 8), ("wider", 22)])
def test_recall_on_pictures_is_as_committed(facestream, shared, name, false):
    (figures,) = evaluate(facestream, shared / "test" / name, "--false", false)["pictures"].values()
    assert figures["recall_at_false"][str(false)] >= FIGURES[name] - SLACK
    assert figures["recall"] >= figures["recall_at_false"][str(false)] - 0.03
    assert figures["false"] <= figures["images"] / 10


def test_recall_and_false_boxes_on_clips_are_as_committed(facestream, clips):
    total = evaluate(facestream, clips)["all_clips"]
    assert total["recall"] >= FIGURES["clips"] - SLACK
    assert total["false_per_1000_frames"] <= FIGURES["clips_false_per_1000_frames"] + 1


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
    camera = Camera(source=str(clips / f"{clip}.mp4"))
    steps = replay(sources.read(camera), clip, camera, Cascade(Method()))
    assert sum(event.type == "face_entered" for step in steps for event in step.outcome.events) == visitors
