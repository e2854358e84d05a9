"""python -m benchmarks.interfaces [--only JOB...]"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import cv2

from benchmarks.interfaces import (
    cameras,
    client,
    commands,
    detector,
    evaluation,
    history,
    page,
    pictures,
    sinks,
    videos,
)
from benchmarks.interfaces.inputs import Inputs
from tests.support.processes import COMMAND

JOBS = {
    job.__name__.rpartition(".")[2]: job
    for job in (commands, detector, pictures, videos, evaluation, client, cameras, sinks, history, page)
}


def keep_bytecode(inputs):
    """pip compiles what it installs. Where nothing has, each command would be timed compiling."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(inputs.folder / "bytecode")
    for command in ("detect", "run"):
        subprocess.run([*COMMAND, command, inputs.picture("a thumbnail")], capture_output=True, check=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    names = parser.parse_args().only
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder))
        keep_bytecode(inputs)
        for name in names:
            print(f"\n{JOBS[name].__doc__}\n", flush=True)
            JOBS[name].report(inputs)


if __name__ == "__main__":
    main()
