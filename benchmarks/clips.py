"""Analysis of video in one process: CPU time a frame beside recall, false boxes and the delay of new faces.

python -m benchmarks.clips ../shared/data --peers FOLDER [--only footage|clips|copies]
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
    """Each method's score and CPU milliseconds a frame. It prints what we made of the empty clips."""
    curves, seconds, in_empty = defaultdict(list), Counter(), Counter()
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
            in_empty.update(tracks=watchers[OURS].tracks, events=watchers[OURS].entered)
    print(f"\nIn {empty_seconds:.0f} s of empty clips we made:", *(f"{n} {k}" for k, n in in_empty.items()))
    return {name: (ClipScore.of(curves[name]), 1000 * seconds[name] / frames) for name in methods}


def print_scores(title, scores, late=None):
    columns = [title, "Recall", "False per 1,000 frames", "The same, in empty clips", "ms a frame"]
    columns += ["Delay of a new face, p95"] * bool(late)
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name, (total, milliseconds) in scores.items():
        cells = [name, f"{total.recall:.1%}", f"{total.false_per_1000_frames:.1f}"]
        cells += [f"{total.empty_false_per_1000_frames:.1f}", f"{milliseconds:.3f}"]
        if late:
            cells.append(f"{np.percentile(late[name], 95, method='nearest'):.2f} s of {len(late[name])}")
        print("|", " | ".join(cells), "|", flush=True)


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
    parser.add_argument("--only", choices=("footage", "clips", "copies"))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    clips, cascade = find_clips(arguments.data / "clips"), Cascade(Method(model=arguments.model))
    cascade.model.load_all()  # like YuNet, before the clock starts
    yunet, ours = partial(YuNet, arguments.peers / "yunet_n_dynamic.onnx"), partial(Ours, cascade)
    if arguments.only in (None, "footage"):
        methods = {OURS: ours} | {
            f"YuNet-n at scale {scale}, threshold {threshold}": partial(PeerA, yunet(scale, threshold))
            for scale, threshold in ((0.5, 0.6), (0.5, 0.67), (0.5, 0.7), (1, 0.7))
        }
        print_scores("Footage", score(find_clips(arguments.data / "footage"), methods))
    if arguments.only in (None, "clips"):
        methods = {
            OURS: ours,
            FULL: partial(ours, differencing=False, search_interval_seconds=0),
            PEER_A: partial(PeerA, half := yunet(0.5)),
        }
        for interval in 0.1, 0.3:
            name = f"B: the same behind our differencing, searching every {interval} s"
            methods[name] = partial(PeerB, half, interval)
        print_scores(
            "Easy clips", score(clips, methods), delays(arguments.data, methods, arguments.entrances)
        )
    if arguments.only in (None, "copies"):
        # 36 px is the smallest face that a live 1080p camera looks for by default.
        print_scores("1080p copies", score(clips, {OURS: partial(ours, min_face=36)}, footage.enlarged))
        print_scores("Grey, dark and noisy copies", score(clips, {OURS: ours}, footage.infrared))


if __name__ == "__main__":
    main()
