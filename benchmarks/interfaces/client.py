"""`Client`: one picture at a time through an idle pipeline, and reading results."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.interfaces.inputs import PICTURES, array
from benchmarks.interfaces.live import live
from benchmarks.interfaces.sinks import fill
from benchmarks.interfaces.timing import call_ms
from benchmarks.scaling.rig import table
from facestream import Client


def rows():
    # Every picture is searched whole, as an upload would be.
    with live(defaults={"differencing": False, "search_interval_seconds": 0}) as (pipeline, _):
        with Client(pipeline.url) as client:

            def ask(picture, camera):
                client.publish(picture, camera, lossless=True)
                next(client.results(camera, timeout=30))

            for name in PICTURES:
                call = partial(ask, array(name), name)
                call()
                yield (
                    f"`publish` {name}, and wait for its result",
                    call_ms(call, time.monotonic, 0.5),
                    call_ms(call),
                )
            for name in PICTURES:
                call = partial(client.detect, array(name), timeout=60)
                call()
                yield f"`detect` {name}", call_ms(call, time.monotonic, 0.5), call_ms(call)
            picture, wall, cpu = array("a thumbnail"), time.monotonic(), time.process_time()
            with ThreadPoolExecutor(32) as threads:
                list(threads.map(client.detect, [picture] * 500))
            spent = time.monotonic() - wall, time.process_time() - cpu
            yield "`detect`: each of 500 thumbnails, from 32 threads", *(f"{s * 2:.2f}" for s in spent)
        for count, faces in (10_000, 1), (200, 500):
            with Client(pipeline.url) as client:
                fill(pipeline, count, faces)
                wall, cpu = time.monotonic(), time.process_time()
                assert sum(1 for _ in client.results("door", timeout=0)) == count
                spent = time.monotonic() - wall, time.process_time() - cpu
            yield (
                f"`results`: each of {count:,}, with {faces} in view",
                *(f"{1000 * s / count:.3f}" for s in spent),
            )


def report(inputs):
    table(["Call", "Wall, ms", "The caller's CPU, ms"], rows())
