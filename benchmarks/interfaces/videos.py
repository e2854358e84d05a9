"""Commands on H.264 files of 10 frames a second, start-up included."""

from benchmarks.interfaces.timing import COST, command_cost
from benchmarks.scaling.rig import table

_VIDEOS = (("360p", 10), ("360p", 3600), ("4K", 10), ("a crowd of 50", 4), ("a crowd of 500", 4))
_DRAWN = (("--draw", "360p"), ("--draw", "4K"), ("--explain", "360p"))


def rows(inputs):
    for command in ("detect", "run"):
        for name, seconds in _VIDEOS:
            yield (
                f"`{command}`",
                f"{seconds:,} s of {name}",
                *command_cost(command, inputs.video(name, seconds)),
            )
    for option, name in _DRAWN:
        cost = command_cost("detect", inputs.video(name), option, inputs.folder / "drawn")
        yield f"`detect {option}`", f"10 s of {name}", *cost


def report(inputs):
    table(["Command", "Input", *COST], rows(inputs))
