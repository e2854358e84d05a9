"""What a live frame costs in each process and on the wire, for three kinds of stream; and a projection."""

import argparse
import math
import time
from pathlib import Path
from typing import NamedTuple

import av

from benchmarks.scaling.rig import measure_live, rig, table
from facestream.transport.control.capacity import TARGET_UTILISATION
from tests.support.media import ffmpeg
from tests.support.needs import SHARED

FPS = 10
_ANALYSIS = "difference", "scan", "verify", "arbitrate"


class Stream(NamedTuple):
    name: str
    size: str
    codec: str
    bit_rate: str
    cameras: int  # about a third of two cores


STREAMS = (
    Stream("640x360 H.264, 0.5 Mbit/s", "640x360", "libx264", "500k", 20),
    Stream("1080p H.264, 4 Mbit/s", "1920x1080", "libx264", "4M", 6),
    Stream("2560x1440 H.265, 4 Mbit/s", "2560x1440", "libx265", "4M", 3),
)


def encode(clip, stream, folder, seconds=8):
    """As a camera would: 10 frames a second, a key frame every two seconds, and no B-frames."""
    path = folder / f"{stream.size}.mp4"
    options = (
        f"-t {seconds} -an -r {FPS} -s {stream.size} -c:v {stream.codec} -b:v {stream.bit_rate} -g {2 * FPS}"
    )
    ffmpeg(
        "-i", clip, *options.split(), "-bf", 0, "-preset", "veryfast", "-x265-params", "log-level=none", path
    )
    return path


def decoding_ms(path):
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        started = time.process_time()
        frames = sum(1 for _ in container.decode(video=0))
        return 1000 * (time.process_time() - started) / frames


def frame_costs(clip, stream, seconds):
    """For whole frames and for changes only: each of a Meter's figures, for one frame."""
    costs = []
    with rig() as (_, pipeline):
        path = encode(clip, stream, pipeline.launcher.folder)
        pipeline.configure().start()
        for changes_only in False, True:
            change = measure_live(pipeline, path, stream.cameras, seconds, changes_only=changes_only)
            costs.append({name: value / change["finished"] for name, value in change.items()})
        return decoding_ms(path), *costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip", type=Path, default=SHARED / "clips" / "room.mp4", help="the scene")
    parser.add_argument("--seconds", type=float, default=16, help="of each measurement")
    options = parser.parse_args()
    measured, projected = [], []
    for stream in STREAMS:
        decoding, whole, changes = frame_costs(options.clip, stream, options.seconds)
        cpu = whole["cpu feed"], sum(whole[f"cpu {stage}"] for stage in _ANALYSIS), whole["cpu redis"]
        traffic = [
            f"{each['bytes_in'] / 1000:.1f} / {each['bytes_out'] / 1000:.1f}" for each in (whole, changes)
        ]
        saved = f"{1 - changes['bytes_in'] / whole['bytes_in']:.0%}"
        measured.append(
            [stream.name, f"{decoding:.2f}", *(f"{1000 * each:.2f}" for each in cpu), *traffic, saved]
        )
        for cameras in 20, 200, 1000, 5000:
            cores = [math.ceil(cameras * FPS * each / TARGET_UTILISATION) for each in cpu]
            megabits = 8 * cameras * FPS * (whole["bytes_in"] + whole["bytes_out"]) / 1e6
            projected.append([stream.name, f"{cameras:,}", *cores, f"{megabits:,.0f}"])
    headings = ["Decoding alone, ms", "Feed with decoding, ms", "Other stages, ms", "Redis, ms"]
    table(
        ["A frame of", *headings, "kB into / out of Redis", "With changes_only", "Saved on the way in"],
        measured,
    )
    print()
    table(
        ["Projected", "Cameras", "Feed cores", "Other stages' cores", "Redis masters", "Redis Mbit/s"],
        projected,
    )


if __name__ == "__main__":
    main()
