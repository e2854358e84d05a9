"""A `facestream run` with live cameras, for as long as it is measured."""

import time
from contextlib import contextmanager

import psutil

from benchmarks.scaling.rig import Meter, rig
from tests.monitoring.pages import page_url
from tests.support.waiting import until

_SETTLE_SECONDS = 1.5
_MEASURED_SECONDS = 3


@contextmanager
def live(**settings):
    """Yields the pipeline, and the address of its page."""
    with rig() as (_, pipeline):
        process = pipeline.configure(**settings).command("run", "--config", pipeline.config, "--web", 0)
        url = page_url(process)
        until(lambda: len(pipeline.status().workers) > 5, 60, "the workers' start")
        yield pipeline, url


def wait_for_cameras(pipeline, count):
    until(lambda: sum(each.finished > 0 for each in pipeline.status().cameras) >= count, 90, "the cameras")
    time.sleep(_SETTLE_SECONDS)


def observe(pipeline):
    meter = Meter(pipeline)
    time.sleep(_MEASURED_SECONDS)
    return meter.read()


def largest_worker_mb(pipeline):
    return max(psutil.Process(worker.pid).memory_info().rss for worker in pipeline.status().workers) / 2**20
