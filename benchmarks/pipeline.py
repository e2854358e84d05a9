"""The whole pipeline through its real commands, beside peer A: a file's CPU a frame, idling, start.

python -m benchmarks.pipeline ../shared/data --peers FOLDER [--only files idle start]

Needs Linux, ffmpeg, and an otherwise quiet machine.
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2

from benchmarks import peer_pipeline
from benchmarks.running import RUN, running, usage
from tests.support.media import ffmpeg

CORES = 2
SETTLE_SECONDS = 6


def row(name, text):
    print(f"{name:<34} {text}", flush=True)


def by_role(figures, form):
    return ", ".join(f"{name} {value:{form}}" for name, value in sorted(figures.items()))


def convert(clip, folder, *options):
    folder.mkdir(exist_ok=True)
    ffmpeg("-i", clip, *options, folder / clip.name)
    return folder / clip.name


def run_files(clips, folder):
    """CPU seconds of all processes, the same by role as last sampled, and the count of results."""

    def spent():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    output, before, roles = folder / "results.jsonl", spent(), Counter()
    with subprocess.Popen([*RUN, *clips, "--jsonl", output], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            roles |= usage()[0]
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"facestream run exited with {process.returncode}")
    return spent() - before, roles, len(output.read_bytes().splitlines())


def files(clips, folder, options):
    """Start-up is measured by a run on the first frame of each clip, and subtracted."""
    stubs = [convert(clip, folder / "stubs", "-frames:v", "1", "-c", "copy") for clip in clips]
    start_seconds, start_roles, start_frames = run_files(stubs, folder)
    seconds, roles, frames = run_files(clips, folder)
    peer_seconds, peer_frames = peer_pipeline.cpu_seconds(options.peers, clips)
    if frames != peer_frames:
        raise SystemExit(f"facestream gave {frames} results, and the peer saw {peer_frames} frames")
    to_ms = 1000 / (frames - start_frames)
    ours, peer = (seconds - start_seconds) * to_ms, peer_seconds * 1000 / frames
    row("CPU a frame, whole pipeline", f"{ours:.2f} ms over {frames:,} frames")
    row(
        "  roughly, by process",
        by_role({name: s * to_ms for name, s in (roles - start_roles).items()}, ".2f"),
    )
    row("CPU a frame, peer A and decoding", f"{peer:.2f} ms; ours is {ours / peer:.2f} of that")


def idle(clips, folder, options):
    """After one picture with faces, so that every process has loaded what it needs."""
    picture = next(peer_pipeline.frames(options.data / "clips" / "hallway.mp4"))
    with running(folder, {}) as pipeline:
        pipeline.send("door", cv2.imencode(".jpg", picture)[1].tobytes())
        if not pipeline.wait_for(1):
            raise SystemExit("the picture gave no result")
        time.sleep(SETTLE_SECONDS)
        _, _, cores, megabytes = pipeline.observe(options.seconds)
    row("Idle CPU, all processes", f"{sum(cores.values()):.1%} of a core ({by_role(cores, '.1%')})")
    row("  resident MB", by_role(megabytes, ".0f"))


def start(clips, folder, options):
    times = []
    for _ in range(3):
        began = time.monotonic()
        command = [*RUN, options.data / "clips" / "hallway.mp4", "--jsonl", "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            if not process.stdout.readline():
                raise SystemExit("facestream run gave no result")
            times.append(time.monotonic() - began)
            process.stdout.read()
    row("`run` to first result", f"{statistics.median(times):.2f} s, the median of {len(times)}")


def main():
    parts = {part.__name__: part for part in (files, idle, start)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="the folder with yunet_n_dynamic.onnx")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--clips", default="*", help="a pattern for the clips' names, for a quick look")
    parser.add_argument("--seconds", type=float, default=20, help="of the idle measurement")
    options = parser.parse_args()
    clips = sorted((options.data / "clips").resolve().glob(f"{options.clips}.mp4"))
    if not clips:
        parser.error(f"no clips in {options.data / 'clips'}")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])  # every child inherits it
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](clips, Path(folder), options)


if __name__ == "__main__":
    main()
