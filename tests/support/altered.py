"""`facestream`, with one stage's work altered: `python -m tests.support.altered STAGE HOW VALUE ARGS...`.

`wait SECONDS` adds a fixed wait to each frame. `crash WIDTH` kills the process on a picture of that width, as
a fault in native code would, and `raise WIDTH` raises an exception on it.
"""

import importlib
import os
import signal
import sys
import time
from functools import partial

from facestream.cli import main
from facestream.cli.options import limit_threads

#: For each stage: where its work is called from, and how to get from the arguments to the picture's size.
_WORK = {
    "feed": ("feed.captures", "shrink", lambda shot, *_: shot.size),
    "difference": ("stage.difference:Differencer", "compare", lambda _, frame, *__: frame.source_size),
    "scan": ("stage.scan", "scan", lambda changes, *_: changes.frame.source_size),
    "verify": ("stage.verify", "verify", lambda candidates, *_: candidates.changes.frame.source_size),
    "arbitrate": ("stage.release", "arbitrate", lambda _, v, *__: v.candidates.changes.frame.source_size),
}
_originals = {}


def _place(stage):
    module, _, inner = _WORK[stage][0].partition(":")
    owner = importlib.import_module(f"facestream.runtime.{module}")
    return getattr(owner, inner) if inner else owner, _WORK[stage][1]


def altered(stage, how, value, *args):
    """A feeder's child is sent this by name, and has the original in its place."""
    if how == "wait":
        time.sleep(float(value))
    elif _WORK[stage][2](*args)[0] == int(value):
        if how == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        raise ZeroDivisionError("a fault in the stage")
    return (_originals.get(stage) or getattr(*_place(stage)))(*args)


def alter(stage, how, value):
    _originals[stage] = getattr(*_place(stage))
    work = partial(altered, stage, how, value)
    setattr(*_place(stage), (lambda *args: work(*args)) if stage == "difference" else work)


if __name__ == "__main__":
    limit_threads()
    importlib.import_module("tests.support.altered").alter(*sys.argv[1:4])
    del sys.argv[1:4]
    main()
