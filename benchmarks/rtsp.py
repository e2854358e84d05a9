"""Footage encoded as cameras do, and played in real time to an RTSP server on loopback."""

import heapq
import itertools
import threading
import time
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from facestream.sources.demo import portrait_path
from tests.support.cameras import Mediamtx
from tests.support.media import ffmpeg

KEY_SECONDS = 2
#: The quiet scene has one visit in each period.
VISIT_SECONDS, PERIOD_SECONDS = 12, 120
_EMPTY_SECONDS = 2 * KEY_SECONDS


class Format(NamedTuple):
    width: int
    height: int
    fps: int
    kilobits: int


class Stream(NamedTuple):
    path: Path
    #: The seconds of the file that are played, round and round: each is a start and an end.
    parts: tuple[tuple[float, float], ...]
    #: How far into that it starts. Real cameras' frames and key frames do not coincide.
    offset_seconds: float


def _encode(inputs, filters, seconds, form, path):
    """H.264 at a constant rate, with no B-frames and a key frame every 2 s."""
    if not path.exists():
        rate, keys = f"{form.kilobits}k", KEY_SECONDS * form.fps
        options = f"-t {seconds} -an -c:v libx264 -preset veryfast -pix_fmt yuv420p -bf 0 -g {keys}"
        options += f" -sc_threshold 0 -b:v {rate} -maxrate {rate} -bufsize {rate}"
        ffmpeg(
            *inputs, "-filter_complex", filters, *options.split(), partial := path.with_suffix(".part.mp4")
        )
        partial.rename(path)
    return path


def _fitted(form):
    size = f"{form.width}:{form.height}"
    return f"fps={form.fps},scale={size}:force_original_aspect_ratio=increase,crop={size},setsar=1"


def busy(clips, form, seconds, folder):
    """A stream for each clip."""
    streams = []
    for index, clip in enumerate(clips):
        path = folder / f"{clip.stem}-{form.height}p-{seconds}s.mp4"
        _encode(["-stream_loop", -1, "-i", clip], _fitted(form), seconds, form, path)
        streams.append(Stream(path, ((0, seconds),), index * (KEY_SECONDS + 1 / form.fps) / len(clips)))
    return streams


def quiet(clip, count, form, folder):
    """Streams of a clip's first frame with sensor noise, which a portrait crosses a tenth of the time."""
    seconds = _EMPTY_SECONDS + VISIT_SECONDS
    scene = f"[0]trim=end_frame=1,{_fitted(form)},loop=-1:1,setpts=N/{form.fps}/TB[scene]"
    walk = f"overlay=x='(t-{_EMPTY_SECONDS})/{VISIT_SECONDS}*(W+w)-w':y=H-h"
    filters = f"{scene};[1]scale=-2:{form.height // 2}[person];[scene][person]{walk},noise=c0s=4:c0f=t"
    path = folder / f"{clip.stem}-{form.height}p-visit.mp4"
    _encode(["-i", clip, "-i", portrait_path()], filters, seconds, form, path)
    empty = ((0, _EMPTY_SECONDS),) * ((PERIOD_SECONDS - VISIT_SECONDS) // _EMPTY_SECONDS)
    parts = (*empty, (_EMPTY_SECONDS, seconds))
    return [Stream(path, parts, index * (PERIOD_SECONDS + KEY_SECONDS) / count) for index in range(count)]


def _packets(stream, source, output):
    """Each packet, with the second at which it is due."""
    video = source.streams.video[0]
    fps, target = round(float(video.average_rate)), output.add_stream_from_template(video)
    contents = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video) if packet.size]
    played = [each for start, end in stream.parts for each in contents[start * fps : end * fps]]
    output.start_encoding()

    def play():
        for number, (content, key) in enumerate(itertools.cycle(played)):
            if (due := number / fps - stream.offset_seconds) >= 0:
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = target, Fraction(1, fps), key
                packet.pts = packet.dts = number
                yield due, output, packet

    return play()


@contextmanager
def served(streams, folder):
    """The streams' URLs. One thread of this process publishes them all."""
    stop = threading.Event()
    with Mediamtx(folder) as server, ExitStack() as stack:
        urls, schedules = [server.url(f"stream{index}") for index in range(len(streams))], []
        for stream, url in zip(streams, urls, strict=True):
            output = stack.enter_context(
                av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"})
            )
            schedules.append(_packets(stream, stack.enter_context(av.open(str(stream.path))), output))

        def publish():
            started = time.monotonic()
            for due, output, packet in heapq.merge(*schedules, key=lambda item: item[0]):
                if stop.wait(max(0, started + due - time.monotonic())):
                    return
                output.mux(packet)

        (thread := threading.Thread(target=publish)).start()
        try:
            yield urls
        finally:
            stop.set()
            thread.join()
