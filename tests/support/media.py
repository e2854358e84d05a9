"""Pictures and videos made for tests."""

import itertools
import subprocess

import av
import cv2
import numpy as np

from facestream.sources.demo import portrait_path, read_demo
from tests.support.needs import program


def portrait(width=256):
    picture = cv2.imread(str(portrait_path()))
    return cv2.resize(picture, (width, width * 600 // 512), interpolation=cv2.INTER_AREA)


def scene(size=(320, 240), left=0.1):
    """One face on a plain wall, at the same relative place whatever the size."""
    width, height = size
    picture = np.full((height, width, 3), (150, 160, 170), np.uint8)
    face, x = portrait(width * 2 // 5), round(left * width)
    picture[height // 8 : height // 8 + len(face), x : x + face.shape[1]] = face[: height - height // 8]
    return picture


def demo_frames(seconds, fps=10):
    return [shot.colour() for shot in itertools.islice(read_demo(fps), round(seconds * fps))]


def jpeg(picture):
    return cv2.imencode(".jpg", picture)[1].tobytes()


def write_video(
    path, pictures, rate=25, codec="libx264", pix_fmt="yuv420p", key_every=10, **container_options
):
    options = {"g": str(key_every), "threads": "1"}  # else the file would depend on the number of cores
    if codec in ("libx264", "libx265"):
        options |= {"preset": "ultrafast", "crf": "18"}
    if codec == "libx265":
        options["x265-params"] = "log-level=none:pools=none:bframes=0"
    with av.open(f"file:{path}", "w", container_options=container_options) as container:
        stream = container.add_stream(codec, rate, options)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")))
        container.mux(stream.encode(None))
    return path


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()
