"""Commands on JPEG files, start-up included."""

from benchmarks.interfaces.inputs import PICTURES
from benchmarks.interfaces.timing import COST, command_cost
from benchmarks.scaling.rig import table


def rows(inputs):
    for name in PICTURES:
        yield "`detect`", name, *command_cost("detect", inputs.picture(name), tries=2)
    for option in ("--draw", "--explain"):
        for name in ("a crowd of 500", "50 megapixels"):
            cost = command_cost("detect", inputs.picture(name), option, inputs.folder / "drawn")
            yield f"`detect {option}`", name, *cost
    for command, *options in (["detect"], ["detect", "--draw", inputs.folder / "drawn"], ["run"]):
        for count in (300, 3000):
            cost = command_cost(command, inputs.album("a thumbnail", count), *options)
            yield f"`{' '.join([command, *options[:1]])}`", f"a folder of {count:,} thumbnails", *cost


def report(inputs):
    table(["Command", "Input", *COST], rows(inputs))
