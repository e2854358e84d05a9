"""Peer A as a whole program: OpenCV decodes, and YuNet-n looks at every analysed frame."""

import multiprocessing
import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cv2

from benchmarks.peers import YuNet
from benchmarks.running import cpu_seconds as process_seconds

#: A live frame is shrunk to this many lines, which is half scale at 360p. At 1080p that is cheap for the
#: peer: it then misses faces of up to twice the size that we find.
LIVE_LINES = 180


def detector(models: Path, scale=0.5):
    cv2.setNumThreads(1)
    return YuNet(models / "yunet_n_dynamic.onnx", scale)


def _capture(source):
    return cv2.VideoCapture(str(source), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])


def frames(path):
    capture = _capture(path)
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


class Live:
    def __init__(self, processes, counts):
        self._processes, self._counts = processes, counts

    def observe(self, seconds):
        """Sleep, then give the time's analysed frames a second, and cores."""

        def read():
            return (
                time.monotonic(),
                sum(self._counts),
                sum(process_seconds(each.pid) for each in self._processes),
            )

        before = read()
        time.sleep(seconds)
        elapsed, frames, cpu = (new - old for new, old in zip(read(), before, strict=True))
        return frames / elapsed, cpu / elapsed


@contextmanager
def watching(models, urls, form, fps, processes):
    """The cameras, shared among processes that have a thread for each. It drops nothing, and falls behind."""
    context = multiprocessing.get_context("spawn")
    counts, go = context.RawArray("q", len(urls)), context.Barrier(len(urls) + 1)
    cameras = list(enumerate(urls))
    started = [
        context.Process(
            target=_watch, args=(models, cameras[index::processes], form, fps, counts, go), daemon=True
        )
        for index in range(processes)
    ]
    try:
        for process in started:
            process.start()
        go.wait(120)
        yield Live(started, counts)
    finally:
        for process in started:
            process.kill()
            process.join()


def _watch(models, cameras, form, fps, counts, go):
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp|analyzeduration;200000|fpsprobesize;0"
    os.environ["OPENCV_FFMPEG_IS_THREAD_SAFE"] = "1"  # else cameras are opened one after another
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"  # a stream is joined between key frames
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    peer, turn = detector(models, LIVE_LINES / form.height), threading.Lock()

    def watch(index, url):
        capture, owed = _capture(url), 0.0
        threading.Thread(target=go.wait).start()
        while capture.grab():
            if (owed := owed + fps / form.fps) >= 1:
                owed -= 1
                frame = capture.retrieve()[1]
                with turn:  # one frame at a time keeps the network in the processor's cache
                    peer.detect(frame)
                counts[index] += 1

    for camera in cameras:
        threading.Thread(target=watch, args=camera).start()
