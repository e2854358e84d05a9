"""docs/tasks/count-visitors.md, with a kill of everything in the middle."""

import contextlib
import csv
import json
import os
import shlex
import signal
from collections import Counter
from datetime import date, timedelta

from facestream.sinks.history.reader import HistoryError, Reader
from tests.support import manual
from tests.support.media import scene, write_video
from tests.support.pipeline import swaying
from tests.support.processes import descendants, is_alive
from tests.support.receivers import webhook_receiver
from tests.support.waiting import until

ENDS = {"face_entered": "face_left", "zone_entered": "zone_left", "camera_up": "camera_down"}


def recorded(launcher):
    with (
        contextlib.suppress(HistoryError),
        Reader(launcher.folder / "data/facestream/facestream.sqlite") as history,
    ):
        return [json.loads(row.json) for row in history.recent()]
    return []


def test_events_raised_while_a_webhook_is_down_survive_a_kill_of_everything_and_are_counted(facestream):
    folder, answer = facestream.folder, 503
    write_video(folder / "shop.mp4", [scene(left=0.1 + abs(n - 20) / 400) for n in range(40)])
    with webhook_receiver(status=lambda: answer) as webhook:
        sink = f"sinks:\n  alerts: {{type: webhook, url: 'http://{webhook.address}'}}\n"
        page = manual.settings("count-visitors", "shop.mp4\n    loop: true")
        (folder / "pipeline.yaml").write_text(page + sink)
        run = facestream("run")
        until(lambda: "zone_entered" in [event["type"] for event in recorded(facestream)], 120)
        everything = [run.pid, *descendants(run.pid)]
        for number in signal.SIGSTOP, signal.SIGKILL:  # so that none sees another die
            for pid in everything:
                os.kill(pid, number)
        until(lambda: not any(map(is_alive, everything)))
        owed, answer = recorded(facestream), 200
        assert not webhook.taken
        run = facestream("run")
        until(
            lambda: len({each["track_id"] for each in webhook.taken if each["type"] == "zone_entered"}) > 1,
            120,
        )
        assert run.stop() == 0
    taken = webhook.taken
    assert taken[: len(owed)] == owed
    assert taken == recorded(facestream)
    assert [each["type"] for each in taken if each.get("reason") == "interrupted"] == [
        "zone_left",
        "face_left",
        "camera_down",
    ]
    for start, end in ENDS.items():
        begun, ended = (
            Counter(e.get("track_id") for e in taken if e["type"] == kind) for kind in (start, end)
        )
        assert begun == ended
    command = shlex.split(manual.blocks("count-visitors", "sh")[0].partition(">")[0])
    report = facestream(*command[1:])
    assert report.wait() == 0
    rows = list(csv.DictReader(report.stdout.splitlines()))
    for zone, start in ("", "face_entered"), ("till", "zone_entered"):
        visits = sum(int(row["visits"]) for row in rows if row["zone"] == zone)
        assert visits == sum(each["type"] == start for each in taken) > 1
    assert sum(float(row["down_seconds"]) for row in rows) > 0


def test_a_recording_is_counted_at_its_own_time_and_once_and_one_with_no_time_is_not(facestream):
    write_video(facestream.folder / "entrance.mp4", swaying(40))
    night = date.today() - timedelta(days=2)
    command = shlex.split(manual.blocks("count-visitors", "sh")[1].replace("2027-01-03", str(night)))[1:]
    assert facestream(*command[:2]).wait() == 0
    assert not (facestream.folder / "data").exists()
    (facestream.folder / "pipeline.yaml").write_text("history: {path: shop.sqlite}")
    for _ in range(2):
        assert facestream(*command).wait() == 0
    report = facestream("report", "--by", "hour", "--from", night, "--json")
    assert report.wait() == 0
    ((row,),) = report.lines()
    assert (row["period"][:16], row["camera"], row["visits"]) == (f"{night}T22:00", "entrance", 1)
    assert (row["up_seconds"], row["down_seconds"]) == (1.6, 0)
