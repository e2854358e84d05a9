"""Kills and pauses workers at random, and checks that no frame is lost, repeated or reordered."""

import argparse
import contextlib
import os
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.scaling.rig import lobby, repeated_video, rig, table
from facestream.transport.connection.keys import STAGES
from tests.support.pipeline import assert_balanced, assert_tracks_end_once
from tests.support.waiting import until

FILES = 4


def run_files(pipeline, files, frames, stages=(), seed=0, live=None):
    """Run the files, hitting a worker of `stages` every second or two. Returns the lines and the blows."""
    cameras = {path.stem: {"source": path} for path in files}
    cameras |= {f"live{n}": {"source": live, "loop": True} for n in range(2 if live else 0)}
    pipeline.configure(cameras=cameras, replicas=dict.fromkeys(STAGES, 2), limits={"results_kept": 10**6})
    run = pipeline.command("run", "--config", pipeline.config, "--jsonl", "-")
    until(lambda: pipeline.results() or not run.running, 120, "the first result")
    chance, blows, paused = random.Random(seed), Counter(), {}
    strike_at, deadline = time.monotonic(), time.monotonic() + 120 + frames / 20

    def are_done():
        now = pipeline.status()
        return (
            sum(each.finished for each in now.cameras if not each.live) == frames if live else not run.running
        )

    while run.running and not are_done():
        assert time.monotonic() < deadline, f"stuck: {pipeline.status()}\n{run.stderr}"
        for pid in [pid for pid, resume_at in paused.items() if resume_at < time.monotonic()]:
            del paused[pid]
            _send(pid, signal.SIGCONT)
        if stages and time.monotonic() > strike_at:
            # On a slow machine, workers could otherwise be killed faster than they start.
            status = pipeline.status()
            whole = [each.name for each in status.stages if each.name in stages and each.workers > 1]
            if targets := [worker for worker in status.workers if worker.stage in whole]:
                target, number = chance.choice(targets), chance.choice([signal.SIGKILL, signal.SIGSTOP])
                stage, pid = target.stage, target.pid
                _send(pid, number)
                blows[stage, number.name] += 1
                # Some pauses outlast a lease, so that the worker wakes to find its work given away.
                paused[pid] = time.monotonic() + chance.uniform(0.2, 5)
                strike_at = time.monotonic() + chance.uniform(1, 2)
        time.sleep(0.1)
    for pid in paused:
        _send(pid, signal.SIGCONT)
    if live:
        until(lambda: all(each.workers == 2 for each in pipeline.status().stages), 60, "the workers' return")
        for name in "live0", "live1":
            pipeline.flows(name)
    assert run.stop() == 0, run.stderr
    assert "Traceback" not in run.stderr, run.stderr
    lines = run.lines()
    for path in files:
        assert [line["frame"] for line in lines if line["camera"] == path.stem] == list(
            range(frames // FILES)
        )
    assert not any(camera.dropped for camera in assert_balanced(pipeline) if not camera.live)
    assert_tracks_end_once(pipeline.events())
    assert not pipeline.dead_letters()
    return sorted(lines, key=lambda line: line["camera"]), blows


def make_files(folder, frames):
    clip = repeated_video(folder / "lobby.mp4", lobby((480, 270)), frames // FILES)
    files = [folder / f"file{number}.mp4" for number in range(FILES)]
    for path in files:
        path.symlink_to(clip)
    return files


def hit_every_stage(frames, seed):
    """With two live cameras beside the files."""
    with rig() as (_, pipeline):
        files = make_files(pipeline.launcher.folder, frames)
        _, blows = run_files(pipeline, files, frames, STAGES, seed, live=files[0])
        return blows, pipeline.status().cameras


def hit_the_stateless_stages(frames, seed):
    """Returns the blows, and the number of faces, which are all those of a calm run."""
    outcomes = []
    # Both runs read the same files, because the encoder does not give the same bytes twice.
    with tempfile.TemporaryDirectory() as folder:
        files = make_files(Path(folder), frames)
        for stages in (), ("scan", "verify"):
            with rig() as (_, pipeline):
                lines, blows = run_files(pipeline, files, frames, stages, seed)
                outcomes.append([line["faces"] for line in lines])
    assert outcomes[0] == outcomes[1]
    return blows, sum(map(len, outcomes[0]))


def _send(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _count(blows):
    return [
        sum(count for (_, name), count in blows.items() if name == kind) for kind in ("SIGKILL", "SIGSTOP")
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20_000, help=f"a multiple of {FILES}")
    parser.add_argument("--seed", type=int, default=1)
    frames, seed = vars(parser.parse_args()).values()
    blows, cameras = hit_every_stage(frames, seed)
    received, finished, dropped = (
        sum(getattr(camera, count) for camera in cameras if camera.live)
        for count in ("received", "finished", "dropped")
    )
    live = (
        f"live cameras beside them: {received:,} received = {finished:,} results + {dropped:,} counted drops"
    )
    rows = [["every stage", f"{frames:,}", *_count(blows), 0, live]]
    blows, faces = hit_the_stateless_stages(frames, seed)
    rows.append(
        ["scan and verify", f"{frames:,}", *_count(blows), 0, f"all {faces:,} faces equal a calm run's"]
    )
    table(
        ["Workers hit", "Frames of files", "SIGKILL", "SIGSTOP", "Lost, repeated or out of order", "Also"],
        rows,
    )


if __name__ == "__main__":
    main()
