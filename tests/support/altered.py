"""`facestream`, with one stage's work altered: `python -m tests.support.altered STAGE HOW VALUE ARGS...`.

`wait SECONDS` adds a fixed wait to each frame. `crash ID` kills the process on the picture with that id, as a
fault in native code would, and `raise ID` raises an exception on it.
"""

import importlib
import os
import signal
import sys
import time

from facestream.cli import main
from facestream.cli.options import limit_threads

#: For each stage: where its work is called from, and how to get from the arguments to the picture's id.
_WORK = {
    "feed": ("feed.readers", "develop", lambda shot, *_: None),
    "difference": ("stage.steps:Differencer", "step", lambda _, frame, *__: frame.id),
    "scan": ("stage.steps", "scan", lambda changes, *_: changes.frame.id),
    "verify": ("stage.steps", "verify", lambda candidates, *_: candidates.changes.frame.id),
    "arbitrate": (
        "stage.settlement",
        "arbitrate",
        lambda _, v, *__: v.candidates.changes.frame.id,
    ),
}


def alter(stage, how, value):
    place, name, picture_id = _WORK[stage]
    module, _, inner = place.partition(":")
    owner = importlib.import_module(f"facestream.runtime.{module}")
    owner = getattr(owner, inner) if inner else owner
    work = getattr(owner, name)

    def altered(*args):
        if how == "wait":
            time.sleep(float(value))
        elif picture_id(*args) == value:
            if how == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            raise ZeroDivisionError("a fault in the stage")
        return work(*args)

    setattr(owner, name, altered)


if __name__ == "__main__":
    limit_threads()
    alter(*sys.argv[1:4])
    del sys.argv[1:4]
    main()
