"""Peer A as a whole program: OpenCV decodes, and YuNet-n at half scale looks at every frame."""

import itertools
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from benchmarks.peers import YuNet

#: A live frame that has waited this long is dropped, as ours is.
LATE_SECONDS = 0.5


def detector(models: Path):
    cv2.setNumThreads(1)
    return YuNet(models / "yunet_n_dynamic.onnx", 0.5)


def frames(path):
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        yield frame


def cpu_seconds(models, clips):
    """CPU time for the clips, and their count of frames. Loading the model is left out."""
    peer = detector(models)
    count, started = 0, time.process_time()
    for clip in clips:
        for frame in frames(clip):
            peer.detect(frame)
            count += 1
    return time.process_time() - started, count


def top_rate(models, clips, cores, seconds):
    """Frames a second from one process a core, each taking cameras in turn and never waiting for one.

    This is the peer's best case: real cameras could only make it wait.
    """
    return _sum_over_cores(_rate, [(models, clips, seconds)] * cores)


def _rate(models, clips, seconds, start):
    peer = detector(models)
    cameras = [_looped(clip) for clip in clips]
    for camera in cameras:
        peer.detect(next(camera))
    start.wait()
    started = time.monotonic()
    for count, camera in enumerate(itertools.cycle(cameras), 1):
        peer.detect(next(camera))
        if (elapsed := time.monotonic() - started) >= seconds:
            return count / elapsed


def served_share(models, clips, cores, count, fps, seconds):
    """The share of frames analysed from `count` live cameras, with a process a core and a thread a camera."""
    cameras = [clips[n % len(clips)] for n in range(count)]
    shares = [(models, cameras[core::cores], fps, seconds) for core in range(cores)]
    return _sum_over_cores(_serve, shares) / (count * round(fps * seconds))


def _serve(models, clips, fps, seconds, start):
    peer, turn = detector(models), threading.Lock()

    def watch(camera, due):
        analysed = 0
        for _ in range(round(fps * seconds)):
            time.sleep(max(0, (due := due + 1 / fps) - time.monotonic()))
            frame = next(camera)
            with turn:  # one frame at a time keeps the network in the processor's cache
                if time.monotonic() - due < LATE_SECONDS:
                    peer.detect(frame)
                    analysed += 1
        return analysed

    cameras = [_looped(clip) for clip in clips]
    for camera in cameras:
        peer.detect(next(camera))
    start.wait()
    phases = [time.monotonic() + index / len(clips) / fps for index in range(len(clips))]
    with ThreadPoolExecutor(len(clips)) as threads:
        return sum(threads.map(watch, cameras, phases))


def _looped(clip):
    return itertools.chain.from_iterable(map(frames, itertools.repeat(clip)))


def _sum_over_cores(work, shares):
    """A process for each share of arguments. Its last is a barrier, so that all start together."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(len(shares)) as pool:
        start = manager.Barrier(len(shares))
        return sum(pool.starmap(work, [(*share, start) for share in shares], chunksize=1))
