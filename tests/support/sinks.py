"""The sink worker's parts in the test's own process, stepped by hand."""

import json
import time
from types import SimpleNamespace

from facestream.config import Config
from facestream.runtime.sink.backlog import EventBacklog, ResultBacklog
from facestream.runtime.sink.delivery import Delivery
from facestream.runtime.sink.loop import drained
from facestream.runtime.sink.recorder import Recorder


def emit(link, *lines, stream=None, entry_id="*"):
    """Add events, or results to `stream`, as arbitrate does."""
    key = stream or link.keys.events
    link.batch(
        key, [("XADD", key, entry_id, "camera", line["camera"], "json", json.dumps(line)) for line in lines]
    )


def lose_data(link):
    for node in link.nodes():
        link.ask(node, [("FLUSHALL",)])


def lines_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


class SinkWorker:
    def __init__(self, link, **settings):
        #: Added to the clock.
        self.later = 0.0
        self.link, self.problems = link, {}
        self.clock = SimpleNamespace(now=lambda: time.time() + self.later)
        self.recorder, self.deliveries = Recorder(self.configure(**settings)), {}
        self.restart()

    def configure(self, **settings):
        self.config = Config.model_validate(settings)
        return self

    def restart(self):
        self.close()
        for name, sink in self.config.sinks.items():
            backlog = (
                EventBacklog(self.link, name, self.recorder, self.clock.now)
                if sink.send == "events"
                else ResultBacklog(self.link, name, sink)
            )
            self.deliveries[name] = Delivery(self.link, name, sink, backlog)

    def record(self):
        while self.recorder.step(0) or not self.recorder.history:
            pass

    def step(self):
        """Record and deliver all that there is, or raise the first failure."""
        self.record()
        for delivery in self.deliveries.values():
            while delivery.step(0):
                pass

    def is_drained(self):
        return drained(self.link, self.config)

    def close(self):
        for work in (*self.deliveries.values(), self.recorder):
            work.close()
        self.deliveries = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
