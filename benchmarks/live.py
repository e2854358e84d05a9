"""Live cameras over RTSP, beside peer A: CPU a frame, cameras on two cores, latency, and overload.

    python -m benchmarks.live ../shared/data --peers FOLDER [--only small large standby capacity crops]

The two sides take turns, and each figure is the middle of the runs. facestream has its default settings. The
RTSP server and the publisher share the two cores, and their CPU time is counted for neither side. Needs
Linux, ffmpeg, mediamtx, and an otherwise quiet machine.
"""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from statistics import median_low as middle

import numpy as np

from benchmarks import peer_pipeline, rtsp
from benchmarks.rtsp import Format
from benchmarks.running import running
from benchmarks.scaling.rig import table

FPS = 10  # analysed
CORES = 2
SMALL, LARGE = Format(640, 360, 10, 500), Format(1920, 1080, 25, 4000)
#: A number of cameras is served when this share of their frames gives results.
SERVED_SHARE = 0.99
#: From one trial to the next, the number of cameras changes by this factor at least.
_STEP = 1.05
_SETTLE_SECONDS = 2.5


def note(text):
    print(text, file=sys.stderr, flush=True)


def spread(values, count):
    return [values[index * len(values) // count] for index in range(count)]


def ours(urls, seconds, options, settle_seconds=_SETTLE_SECONDS, **settings):
    """The share of frames that gave results, and the observation."""
    cameras = {f"camera-{index}": {"source": url, **settings} for index, url in enumerate(urls)}
    with running(options.folder, cameras, options.replicas) as pipeline:
        pipeline.wait_for(len(urls), 30)
        time.sleep(settle_seconds)
        seen = pipeline.observe(seconds)
    share, roles = seen.rate / (FPS * len(urls)), sorted(seen.cores.items())
    costs = ", ".join(f"{name} {1000 * cores / (FPS * len(urls)):.2f}" for name, cores in roles)
    note(f"  ours, {len(urls)} cameras: {share:.1%} served, p99 {tail_ms(seen):.0f} ms; ms a frame: {costs}")
    return share, seen


def peer(urls, form, seconds, options, processes=1):
    """The share of frames that it analysed, and its cores."""
    with peer_pipeline.watching(options.peers, urls, form, FPS, processes) as live:
        time.sleep(_SETTLE_SECONDS)
        rate, cores = live.observe(seconds)
    share = rate / (FPS * len(urls))
    note(f"  A, {len(urls)} cameras: {share:.1%} served, {1000 * cores / rate:.2f} ms a frame")
    return share, cores


def tail_ms(seen):
    return 1000 * np.percentile(seen.latencies or [math.nan], 99)


def cost_row(name, streams, form, options, seconds=None, **settings):
    """All processes' CPU time for each frame that a camera offers."""
    own, other = [], []
    with rtsp.served(streams, options.folder) as urls:
        for _ in range(options.runs):
            share, seen = ours(urls, seconds or options.seconds, options, **settings)
            if share < SERVED_SHARE - 0.02 and not settings.get("standby"):
                note("  frames were dropped, so the cost is given for those that were not")
            own.append(sum(seen.cores.values()) / (1 if settings.get("standby") else min(1, share)))
            share, cores = peer(urls, form, options.seconds, options)
            other.append(cores / share)
    own_ms, other_ms = (1000 * middle(each) / (FPS * len(urls)) for each in (own, other))
    return [name, f"{own_ms:.2f} ms", f"{other_ms:.2f} ms", f"{other_ms / own_ms:.2f} times cheaper"]


def small(options):
    streams = rtsp.busy(spread(options.clips, 8), SMALL, 10, options.footage)
    yield cost_row("8 cameras, 640x360 at 10 fps", streams, SMALL, options)


def _large_streams(options):
    with_people = [clip for clip in options.clips if not clip.stem.startswith("empty")]
    return rtsp.busy(spread(with_people, 3), LARGE, 10, options.footage)


def large(options):
    name = "3 cameras, 1080p at 25 fps and 4 Mbit/s, analysed at 10"
    yield cost_row(name, _large_streams(options), LARGE, options)


def standby(options):
    """The cameras are a third of a period apart, so together they show a whole one in a third of its time."""
    scene = next(clip for clip in options.clips if clip.stem.startswith("empty"))
    streams, name = (
        rtsp.quiet(scene, 3, LARGE, options.footage),
        "The same with `standby`, empty nine tenths of the time",
    )
    yield cost_row(name, streams, LARGE, options, rtsp.PERIOD_SECONDS / 3, settle_seconds=6, standby=True)


def crops(options):
    def cores(on):
        share, seen = ours(urls, options.seconds, options, crops=on)
        return sum(seen.cores.values()) / min(1, share)

    with rtsp.served(_large_streams(options), options.folder) as urls:
        runs = [(cores(False), cores(True)) for _ in range(options.runs)]
    off, on = (1000 * middle(each) / (FPS * len(urls)) for each in zip(*runs, strict=True))
    yield [
        "The 1080p cameras with `crops`",
        f"{on:.2f} ms",
        "",
        f"{on / off - 1:+.1%} beside {off:.2f} ms without",
    ]


def most_cameras(trial, first):
    """The most that are served, to within a step. `trial` gives the share served, and the cores it took."""
    served, failed, count = 0, math.inf, first
    while failed > served * _STEP**1.5 + 1:
        share, cores = trial(count)
        if share >= SERVED_SHARE:
            served, guess = count, max(_STEP * count, 0.85 * CORES / cores * count)
        else:
            failed, guess = count, min(count / _STEP, max(share, 0.8) * count)
        count = round(guess) if served * _STEP <= guess + 1 <= failed / _STEP + 2 else (served + failed) // 2
        count = min(max(count, served + 1), failed - 1)
    return served


def capacity(options):
    """Cameras are the clips in turn. Each search starts from the answer of the one before."""
    with rtsp.served(rtsp.busy(options.clips, SMALL, 10, options.footage), options.folder) as streams:

        def urls(count):
            return [streams[index % len(streams)] for index in range(round(count))]

        def own_trial(count):
            share, seen = ours(urls(count), options.seconds, options)
            return share, sum(seen.cores.values())

        own, other = [options.start[0]], [options.start[1]]
        for _ in range(options.runs):
            own.append(most_cameras(own_trial, max(1, own[-1])))
            other.append(
                most_cameras(
                    lambda n: peer(urls(n), SMALL, options.seconds, options, CORES), max(1, other[-1])
                )
            )
        most, others = middle(own[1:]), middle(other[1:])
        yield ["360p cameras on two cores, under 1% dropped", most, others, f"{most / others:.2f} times A's"]
        light = [ours(urls(0.7 * most), options.seconds, options)[1] for _ in range(options.runs)]
        name = "p99 from a packet's arrival to a result with a face, at 70% of that"
        yield [name, f"{middle(map(tail_ms, light)):.0f} ms", "", ""]
        note(f"  resident MB: { {name: round(size) for name, size in light[0].megabytes.items()} }")
        heavy = [ours(urls(1.2 * most), options.seconds, options, 6)[0] for _ in range(options.runs)]
        yield ["Frames lost with a fifth too many cameras", f"{max(0, 1 - middle(heavy)):.0%}", "", ""]


def main():
    parts = {part.__name__: part for part in (small, large, standby, capacity, crops)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="the folder with yunet_n_dynamic.onnx")
    parser.add_argument(
        "--only", nargs="+", choices=parts, default=list(parts)[:-1], help="by default all but crops"
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--seconds", type=float, default=10, help="of each trial; the footage repeats after 10"
    )
    parser.add_argument(
        "--start", type=int, nargs=2, default=[105, 72], metavar=("OURS", "A"), help="cameras to try first"
    )
    parser.add_argument("--replicas", default="", help="as for `facestream run`")
    parser.add_argument(
        "--footage", type=Path, help="a folder that keeps the encoded footage for the next time"
    )
    options = parser.parse_args()
    options.clips = sorted((options.data / "clips").resolve().glob("*.mp4"))
    if not options.clips:
        parser.error(f"no clips in {options.data / 'clips'}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that its servers are stopped too
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])  # every child inherits it
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        options.footage = options.footage or options.folder
        options.footage.mkdir(parents=True, exist_ok=True)
        rows = [row for name in options.only for row in parts[name](options)]
    table(["", "facestream", "A", ""], rows)


if __name__ == "__main__":
    main()
