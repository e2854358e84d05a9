"""The pictures and videos, all drawn from the demo's portrait. Each is made when it is first wanted."""

import itertools

import cv2
import numpy as np

from benchmarks.scaling.rig import lobby, repeated_video
from facestream.sources.demo import portrait_path, read_demo
from tests.support.media import ffmpeg, write_video

FPS = 10
PICTURES = ("a thumbnail", "1080p", "a crowd of 500", "50 megapixels")
#: Rows and columns of faces.
CROWDS = {"a crowd of 50": (5, 10), "a crowd of 500": (20, 25)}
TILE_SIZE = 78, 88
_LOBBY_SIZES = {"360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160), "50 megapixels": (9424, 5304)}


def array(name):
    if name in _LOBBY_SIZES:  # with both visitors at the desk
        return cv2.resize(next(itertools.islice(read_demo(1), 6, None)).colour(), _LOBBY_SIZES[name])
    face = cv2.resize(
        cv2.imread(str(portrait_path()))[20:460, 70:460], TILE_SIZE, interpolation=cv2.INTER_AREA
    )
    return face if name == "a thumbnail" else np.tile(face, (*CROWDS[name], 1))


class Inputs:
    def __init__(self, folder):
        self.folder = folder

    def picture(self, name):
        if not (path := self.folder / f"{name}.jpg").exists():
            cv2.imwrite(str(path), array(name))
        return path

    def album(self, name, count):
        """A folder of copies of one picture."""
        if not (path := self.folder / f"{count} of {name}").exists():
            path.mkdir()
            for number in range(count):
                (path / f"{number}.jpg").hardlink_to(self.picture(name))
        return path

    def video(self, name, seconds=10, fps=FPS):
        """The lobby at 360p or 4K, or a crowd in which every face moves on every frame."""
        if (path := self.folder / f"{seconds} s of {name} at {fps}.mp4").exists():
            return path
        if name in CROWDS:
            crowd = array(name)
            sway = [np.roll(crowd, round(6 * np.sin(2 * np.pi * step / 20)), 1) for step in range(20)]
            repeated_video(path, sway, seconds * fps, fps)
        elif name == "4K":
            ffmpeg(
                "-i",
                self.video("360p", seconds, fps),
                "-s",
                "3840x2160",
                "-preset",
                "ultrafast",
                "-g",
                2 * fps,
                path,
            )
        elif seconds == 10:
            write_video(path, lobby(_LOBBY_SIZES[name], seconds, fps), fps, key_every=2 * fps)
        else:
            ffmpeg("-stream_loop", -1, "-i", self.video(name, fps=fps), "-t", seconds, "-c", "copy", path)
        return path
