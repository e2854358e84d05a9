"""`eval` on labelled pictures and clips, start-up included."""

import itertools
import json

from benchmarks.interfaces.inputs import CROWDS, FPS, TILE_SIZE
from benchmarks.interfaces.timing import COST, command_cost
from benchmarks.scaling.rig import table


def labels(name):
    """A box on each tile's face."""
    (width, height), (rows, columns) = TILE_SIZE, CROWDS.get(name, (1, 1))
    places = itertools.product(range(rows), range(columns))
    return [{"bbox": [column * width + 20, row * height + 22, 38, 38]} for row, column in places]


def coco(inputs, name, count):
    folder = inputs.album(name, count)
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)]
    boxes = [box | {"image_id": number} for number in range(count) for box in labels(name)]
    (folder / "annotations.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    return folder


def rows(inputs):
    for name, count in ("a thumbnail", 1), ("a thumbnail", 3000), ("a crowd of 500", 1):
        yield f"{count:,} of {name}", *command_cost("eval", coco(inputs, name, count))
    for name, seconds in ("a crowd of 50", 4), ("a crowd of 500", 4):
        clip = inputs.video(name, seconds)
        lines = (json.dumps({"frame": frame, "faces": labels(name)}) for frame in range(seconds * FPS))
        clip.with_suffix(".jsonl").write_text("\n".join(lines))
        yield f"{seconds} s of {name}", *command_cost("eval", clip)


def report(inputs):
    table(["Input", *COST], rows(inputs))
