"""What standby loses, delays and saves: seeded visits to an empty scene, with and without it.

    python -m benchmarks.standby [--visits 200] [--short 100] [--lines 360] [--fps 10] [--idle 9]

Each visit is a cut-out of the demo's portrait, of a seeded size, contrast and place. It appears at once, as
from behind a door, and half the visitors are only a head. The scene has sensor noise and a ticking clock, and
is encoded as cameras do: H.264 with no B-frames and a key frame every 2 s. No time is waited for.
"""

import argparse
import time
from dataclasses import dataclass, field
from fractions import Fraction

import av
import cv2
import numpy as np

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.settings import Method
from facestream.sources.demo import portrait_path
from facestream.sources.lobby import draw_lobby
from facestream.sources.packets import Packet, Video
from facestream.sources.sampling import LiveDecoder
from facestream.stages.chain import Chain

KEY_INTERVAL_SECONDS = 2
TICK_SECONDS = 0.05
#: In the portrait: the side of the face, and the head's rows and columns.
FACE_PX, HEAD = 190, np.s_[20:340, 140:390]


@dataclass
class Visit:
    start: float
    end: float
    pixels: np.ndarray
    opacity: np.ndarray
    place: tuple[float, float]  # as shares of the room that there is
    speed: float  # likewise, in a second


@dataclass
class Watcher:
    """One way of decoding the stream, with the stages behind it."""

    camera: Camera
    cascade: Cascade
    cpu_seconds: float = 0
    frames: int = 0
    #: For each result with a face: its video time, and the time at which it came out.
    sightings: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self):
        self.chain = Chain("door", self.camera, self.cascade)
        self.decoder = LiveDecoder(Video("door", av.CodecContext.create("h264", "r")), self.camera, print)

    def tick(self, now):
        started = time.thread_time()
        for shot in self.decoder.take(busy=any(track.announced for track in self.chain.state.tracks)):
            _, outcome = self.chain.step(shot.part, shot.source, shot.index, shot.time, shot.size)
            self.frames += 1
            if outcome.result.faces:
                self.sightings.append((shot.time, now))
        self.cpu_seconds += time.thread_time() - started

    def first_sighting(self, visit):
        return next((seen for seen in self.sightings if visit.start <= seen[0] < visit.end), None)


def seeded_visits(count, shortest, longest, lines, idle_seconds, seed):
    generator, portrait = np.random.default_rng(seed), cv2.imread(str(portrait_path()), cv2.IMREAD_GRAYSCALE)
    visits, now = [], idle_seconds + 8
    for _ in range(count):
        figure = portrait[HEAD] if generator.random() < 0.5 else portrait
        scale = max(24, lines / 30) * generator.uniform(1.1, 3) / FACE_PX
        pixels = cv2.resize(figure, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
        pixels = (pixels - pixels.mean()) * generator.uniform(0.4, 1) + generator.uniform(90, 160)
        rows, columns = np.ogrid[-1 : 1 : len(pixels) * 1j, -1 : 1 : pixels.shape[1] * 1j]
        opacity = np.clip(8 * (1 - rows**2 - columns**2), 0, 1)
        start = now + generator.uniform(0, KEY_INTERVAL_SECONDS)
        end = start + generator.uniform(shortest, longest)
        speed = generator.choice([0, 0.03, -0.1])
        visits.append(Visit(start, end, pixels, opacity, tuple(generator.uniform(0.1, 0.9, 2)), speed))
        now = end + idle_seconds
    return visits


def scenes(visits, lines, fps):
    """Each frame's time and luma."""
    width = lines * 16 // 9
    lobby = cv2.resize(cv2.cvtColor(draw_lobby(), cv2.COLOR_BGR2GRAY), (width, lines))
    noise = np.random.default_rng(0).normal(0, 2, (lines + 64, width + 64)).astype(np.int16)
    shifts = np.random.default_rng(1)
    for number in range(round((visits[-1].end + 2 * KEY_INTERVAL_SECONDS) * fps)):
        now, scene = number / fps, lobby.copy()
        for visit in visits:
            if visit.start <= now < visit.end:
                high, wide = visit.pixels.shape
                across = np.clip(visit.place[0] + visit.speed * (now - visit.start), 0, 1)
                x, y = int(across * (width - wide)), int(visit.place[1] * (lines - high))
                behind = scene[y : y + high, x : x + wide]
                behind[:] = np.clip(behind + visit.opacity * (visit.pixels - behind), 0, 255)
        x, y = shifts.integers(0, 64, 2)
        scene = cv2.add(scene, noise[y : y + lines, x : x + width], dtype=cv2.CV_8U)
        clock, place = time.strftime("%H:%M:%S", time.gmtime(now)), (lines // 30, lines // 18)
        cv2.putText(scene, clock, place, cv2.FONT_HERSHEY_SIMPLEX, lines / 800, (0,), max(1, lines // 500))
        yield now, scene


def encoded(frames, lines, fps, is_constant):
    """Each frame's time and packet."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = lines * 16 // 9, lines, "yuv420p"
    encoder.time_base, encoder.framerate, encoder.thread_count = Fraction(1, fps), fps, 1
    kbits = round(4000 * (lines / 1080) ** 1.5 * (fps / 25) ** 0.5)
    rate = f"bitrate={kbits}:vbv-maxrate={kbits}:vbv-bufsize={kbits}" if is_constant else "crf=25"
    settings = f"{rate}:keyint={KEY_INTERVAL_SECONDS * fps}:scenecut=0:bframes=0"
    encoder.options = {"preset": "superfast", "tune": "zerolatency", "x264-params": settings}
    planes = np.full((lines * 3 // 2, encoder.width), 128, np.uint8)
    for number, (now, scene) in enumerate(frames):
        planes[:lines] = cv2.convertScaleAbs(scene, alpha=219 / 255, beta=16)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = number
        for packet in encoder.encode(frame):
            yield now, packet


def watch(visits, is_constant, lines=360, fps=10):
    """The same stream's watchers: without standby, and with it."""
    cascade = Cascade(Method())
    watchers = [Watcher(Camera(source="rtsp://door", standby=standby), cascade) for standby in (False, True)]
    for now, packet in encoded(scenes(visits, lines, fps), lines, fps, is_constant):
        for watcher in watchers:
            watcher.decoder.packets.append(Packet(packet, now, now))
            for tick in range(max(1, round(1 / fps / TICK_SECONDS))):
                watcher.tick(now + tick * TICK_SECONDS)
    return watchers


def report(name, visits, plain, standby):
    pairs = [(plain.first_sighting(visit), standby.first_sighting(visit)) for visit in visits]
    found = [(without, with_it) for without, with_it in pairs if without]
    delays = [with_it[1] - without[1] for without, with_it in found if with_it]
    print(
        f"{name}: plain decoding finds {len(found)} of {len(visits)}, "
        f"standby loses {len(found) - len(delays)}; "
        f"delay median {np.median(delays):.2f} s, worst {max(delays):.2f} s; "
        f"CPU {standby.cpu_seconds / plain.cpu_seconds:.0%} of plain",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--visits", type=int, default=200, help="that outlast a key-frame interval")
    parser.add_argument("--short", type=int, default=100, help="that do not")
    parser.add_argument("--lines", type=int, default=360)
    parser.add_argument("--fps", type=int, default=10)
    parser.add_argument("--idle", type=float, default=9, help="least seconds between visits")
    parser.add_argument("--rate", choices=["constant", "variable"], help="only this kind of bit rate")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for count, shortest, longest in (options.visits, 2.1, 4), (options.short, 0.4, 1.9):
        for rate in [options.rate] if options.rate else ["constant", "variable"]:
            if count:
                visits = seeded_visits(count, shortest, longest, options.lines, options.idle, seed=count)
                watchers = watch(visits, rate == "constant", options.lines, options.fps)
                report(f"{shortest} to {longest} s, {rate} bit rate", visits, *watchers)


if __name__ == "__main__":
    main()
