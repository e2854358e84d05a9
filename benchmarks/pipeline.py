"""The whole pipeline through its real commands, beside peer A: CPU a frame, cameras, latency, memory, start.

python -m benchmarks.pipeline ../shared/data --peers FOLDER [--only files live idle start]

Needs Linux, ffmpeg, and an otherwise quiet machine.
"""

import argparse
import math
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from benchmarks import peer_pipeline
from benchmarks.running import RUN, running, usage
from tests.support.media import ffmpeg

FPS = 10
KEY_FRAMES = 2 * FPS  # apart
CORES = 2
#: A number of cameras is served when this share of their frames gives results.
SERVED_SHARE = 0.99
SETTLE_SECONDS = 2
#: From one trial to the next, the number of cameras changes by at most this factor.
_STEP = 1.12


def row(name, text):
    print(f"{name:<34} {text}", flush=True)


def by_role(figures, form):
    return ", ".join(f"{name} {value:{form}}" for name, value in sorted(figures.items()))


def convert(clip, folder, *options):
    folder.mkdir(exist_ok=True)
    ffmpeg("-i", clip, *options, folder / clip.name)
    return folder / clip.name


def as_cameras(clips, folder):
    """The clips as 640x360 H.264 at 10 fps. Like real cameras, they send key frames at different times."""
    shape = f"fps={FPS},scale=640:360:force_original_aspect_ratio=increase,crop=640:360"
    options = ["-t", "20", "-an", "-vf", shape, "-c:v", "libx264", "-preset", "veryfast", "-bf", "0"]
    options += ["-pix_fmt", "yuv420p", "-force_key_frames"]
    return [
        convert(clip, folder, *options, f"expr:eq(mod(n,{KEY_FRAMES}),{index * KEY_FRAMES // len(clips)})")
        for index, clip in enumerate(clips)
    ]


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


def serve(streams, count, folder, options):
    """The share of frames that give results with this many live cameras, and what else was observed."""
    cameras = {f"camera-{n}": {"source": str(streams[n % len(streams)]), "loop": True} for n in range(count)}
    with running(folder, cameras, options.replicas) as pipeline:
        pipeline.wait_for(count, 15)
        time.sleep(SETTLE_SECONDS)
        rate, latencies, cores, megabytes = pipeline.observe(options.seconds)
    median, tail = np.percentile(latencies or [math.nan], [50, 99]) * 1000
    share = rate / (count * FPS)
    figures = f"{share:.1%} served, {sum(cores.values()):.2f} cores, p50 {median:.0f} ms, p99 {tail:.0f} ms"
    row(f"  ours, {count} cameras", figures)
    return share, tail, cores, megabytes


class Search:
    """For the most cameras that are served: it steps until it has both outcomes, then halves the gap."""

    def __init__(self, first):
        self.served, self.failed, self.count = 0, math.inf, round(first)

    def note(self, share):
        if share >= SERVED_SHARE:
            self.served = self.count
        else:
            self.failed = self.count
        if self.failed == math.inf:
            self.count = math.ceil(self.served * _STEP)
        else:
            self.count = (self.served + self.failed + 1) // 2 if self.served else int(self.failed / _STEP)

    @property
    def is_over(self):
        return self.failed - self.served <= 1


def live(clips, folder, options):
    """Cameras are the clips in turn, played in real time from files. The two sides take turns."""
    streams = as_cameras(clips, folder / "streams")
    bound = peer_pipeline.top_rate(options.peers, streams, CORES, options.seconds) / FPS
    row("Peer A, never waiting for a frame", f"the frames of {bound:.0f} cameras")
    peer, ours = Search(0.9 * bound), Search(1.35 * bound)
    for _ in range(options.trials):
        if not peer.is_over:
            share = peer_pipeline.served_share(
                options.peers, streams, CORES, peer.count, FPS, options.seconds
            )
            row(f"  peer A, {peer.count} cameras", f"{share:.1%} served")
            peer.note(share)
        if not ours.is_over:
            ours.note(serve(streams, ours.count, folder, options)[0])
    row("Live cameras, peer A", f"{peer.served} ({peer.failed} failed)")
    ratios = (
        f"{ours.served / max(peer.served, 1):.2f} times the peer's, {ours.served / bound:.2f} times its bound"
    )
    row("Live cameras, ours", f"{ours.served} ({ours.failed} failed): {ratios}")
    if not ours.served:
        return

    trials = [serve(streams, max(1, round(0.7 * ours.served)), folder, options) for _ in range(3)]
    _, tail, cores, megabytes = sorted(trials, key=lambda trial: trial[1])[1]
    row("Latency at 70%, p99", f"{tail:.0f} ms in the middle trial, from a decoded frame to its result")
    row("  cores", by_role(cores, ".2f"))
    row("  largest process, resident MB", by_role(megabytes, ".0f"))


def idle(clips, folder, options):
    """After one picture with faces, so that every process has loaded what it needs."""
    picture = next(peer_pipeline.frames(options.data / "clips" / "hallway.mp4"))
    with running(folder, {}, "") as pipeline:
        pipeline.send("door", cv2.imencode(".jpg", picture)[1].tobytes())
        if not pipeline.wait_for(1):
            raise SystemExit("the picture gave no result")
        time.sleep(3 * SETTLE_SECONDS)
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
    parts = {part.__name__: part for part in (files, live, idle, start)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="the folder with yunet_n_dynamic.onnx")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--clips", default="*", help="a pattern for the clips' names, for a quick look")
    parser.add_argument("--replicas", default="feed=2", help="for the live cameras")
    parser.add_argument("--seconds", type=float, default=20, help="of each trial of a number of cameras")
    parser.add_argument("--trials", type=int, default=5, help="how many numbers of cameras to try")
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
