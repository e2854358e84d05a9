"""Analysis of video in one process: CPU time a frame beside recall, false boxes and the delay of new faces.

python -m benchmarks.clips ../shared/data --peers FOLDER [--copies]
"""

import argparse
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import footage
from benchmarks.peers import YuNet
from benchmarks.watchers import Ours, PeerA, PeerB, to_spots
from facestream.detector.cascade import Cascade
from facestream.detector.settings import Method
from facestream.evaluation.clips import ClipScore, score_clip
from facestream.evaluation.datasets import find_clips, read_clip_labels
from facestream.evaluation.scoring import fits

OURS, FULL, PEER_A = (
    "facestream",
    "facestream, full search of every frame",
    "A: YuNet-n at half scale, every frame",
)
#: Methods take turns on this many frames, so that all feel the machine's drift and none a cold cache.
TURN = 30


def score(clips, methods, alter=iter):
    """Each method's score, its CPU milliseconds a frame, and its false `face_entered` events an hour."""
    curves, seconds, false_tracks = defaultdict(list), Counter(), Counter()
    frames = empty_seconds = 0
    for clip in clips:
        watchers = {name: make() for name, make in methods.items()}
        found, source = defaultdict(list), alter(footage.decode(clip))
        while turn := list(islice(source, TURN)):
            frames, last = frames + len(turn), turn[-1]
            for name, watcher in watchers.items():
                began = time.process_time()
                found[name] += [watcher.see(frame) for frame in turn]
                seconds[name] += time.process_time() - began
        scale = last.size[1] / next(footage.decode(clip)).size[1]
        labels = {
            index: replace(each, faces=each.faces * scale, ignored=each.ignored * scale)
            for index, each in read_clip_labels(clip).items()
        }
        for name in methods:
            curves[name].append(score_clip(enumerate(map(to_spots, found[name])), labels))
        if clip.stem.startswith("empty_"):
            empty_seconds += last.time
            false_tracks.update({name: getattr(watcher, "entered", 0) for name, watcher in watchers.items()})
    return {
        name: (
            ClipScore.of(curves[name]),
            1000 * seconds[name] / frames,
            3600 * false_tracks[name] / empty_seconds,
        )
        for name in methods
    }, empty_seconds


def delays(data, methods, count):
    """For each method, how long after its own full search it reports each entrance that that search finds."""

    def first_report(make, entrance):
        watcher = make()
        return next(
            (frame.time for frame, face in entrance if fits(to_spots(watcher.see(frame)), face).any()), np.inf
        )

    late = defaultdict(list)
    for entrance in footage.entrances(data, count):
        times = {name: first_report(make, entrance) for name, make in methods.items()}
        for name, at in times.items():
            reference = times[FULL if name.startswith(OURS) else PEER_A]
            if np.isfinite(reference):
                late[name].append(max(0, at - reference))
    return late


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="the folder of yunet_n_dynamic.onnx")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--entrances", type=int, default=130)
    parser.add_argument("--copies", action="store_true", help="also score 1080p and infrared-like copies")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    clips, cascade = find_clips(arguments.data / "clips"), Cascade(Method(model=arguments.model))
    yunet = YuNet(arguments.peers / "yunet_n_dynamic.onnx", 0.5)
    methods = {
        OURS: partial(Ours, cascade),
        FULL: partial(Ours, cascade, differencing=False, search_interval_seconds=0),
        PEER_A: partial(PeerA, yunet),
    }
    for interval in 0.1, 0.2, 0.3, 0.4:
        methods[f"B: the same behind our differencing, searching every {interval} s"] = partial(
            PeerB, yunet, interval
        )
    cascade.model.load_all()  # like YuNet, before the clock starts
    scores, empty_seconds = score(clips, methods)
    late = delays(arguments.data, methods, arguments.entrances)
    print(
        "| Method | Recall | False per 1,000 frames | Delay of a new face, p95 | ms a frame |\n"
        + "|---" * 5
        + "|"
    )
    for name, (clip_score, milliseconds, _) in scores.items():
        delay = np.percentile(late[name], 95, method="nearest")
        print(
            f"| {name} | {clip_score.recall:.1%} | {clip_score.false_per_1000_frames:.1f} "
            f"| {delay:.2f} s of {len(late[name])} | {milliseconds:.3f} |"
        )
    print(
        f"\nFalse tracks an hour, from {empty_seconds:.0f} s of empty clips: {scores[OURS][2]:.0f}\n",
        flush=True,
    )
    if arguments.copies:
        # 36 px is the smallest face that a live 1080p camera looks for by default.
        copies = {"1080p": (footage.enlarged, {"min_face": 36}), "infrared": (footage.infrared, {})}
        print("| Copies | Recall | False per 1,000 frames | ms a frame |\n" + "|---" * 4 + "|")
        for name, (alter, settings) in copies.items():
            clip_score, milliseconds, _ = score(clips, {OURS: partial(Ours, cascade, **settings)}, alter)[0][
                OURS
            ]
            print(
                f"| {name} | {clip_score.recall:.1%} | {clip_score.false_per_1000_frames:.1f} "
                f"| {milliseconds:.3f} |"
            )


if __name__ == "__main__":
    main()
