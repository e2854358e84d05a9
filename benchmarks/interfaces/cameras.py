"""Live cameras through `run`. CPU is that of every process and Redis, without the cameras' own."""

from benchmarks.interfaces.inputs import FPS
from benchmarks.interfaces.live import largest_worker_mb, live, observe, wait_for_cameras
from benchmarks.scaling.load import Load, lobby_jpegs
from benchmarks.scaling.rig import lobby, table
from tests.support.cameras import Mediamtx, publishing
from tests.support.media import jpeg

#: So that 200 cameras fit two cores, they send this many frames a second.
_SLOW_FPS = 2


def measure(pipeline, cameras):
    wait_for_cameras(pipeline, cameras)
    seen = observe(pipeline)
    return (
        f"{seen['finished'] / seen['seconds']:.0f}",
        f"{seen['dropped'] / max(1, seen['received']):.0%}",
        f"{1000 * seen['cpu'] / max(1, seen['finished']):.1f}",
        f"{largest_worker_mb(pipeline):.0f}",
    )


def rows(inputs):
    small, large = lobby_jpegs(), [jpeg(picture) for picture in lobby((3840, 2160), 2, FPS)]
    for name, images, count, fps in (
        ("360p", small, 1, FPS),
        ("4K", large, 1, FPS),
        ("360p", small, 200, _SLOW_FPS),
    ):
        with live() as (pipeline, _), Load(pipeline.link, count, count * fps, images):
            yield f"`XADD` of {name} JPEGs", count, count * fps, *measure(pipeline, count)
    with Mediamtx(inputs.folder) as server:
        for name, count, fps in ("360p", 1, FPS), ("4K", 1, FPS), ("360p", 200, _SLOW_FPS):
            url = server.url(f"{name}-{count}")
            with (
                publishing(url, inputs.video(name, fps=fps)),
                live(cameras={f"camera{number}": url for number in range(count)}) as (pipeline, _),
            ):
                yield f"RTSP, {name} H.264", count, count * fps, *measure(pipeline, count)


def report(inputs):
    headings = "Sent a second", "Results a second", "Dropped", "CPU a frame, ms", "Largest worker, MB"
    table(["Source", "Cameras", *headings], rows(inputs))
