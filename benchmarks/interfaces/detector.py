"""`Detector.detect` on an array."""

from functools import partial

from benchmarks.interfaces.inputs import PICTURES, array
from benchmarks.interfaces.timing import call_ms
from benchmarks.scaling.rig import table
from facestream import Detector


def rows():
    detector = Detector()
    for name in ("a crowd of 50", *PICTURES):
        detect = partial(detector.detect, picture := array(name))
        yield name, f"{picture.size / 3e6:.2f}", len(detect()), call_ms(detect)


def report(inputs):
    table(["Picture", "Megapixels", "Faces found", "CPU, ms"], sorted(rows(), key=lambda row: float(row[1])))
