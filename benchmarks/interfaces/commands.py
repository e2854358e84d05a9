"""Commands that have next to nothing to do: the cost of starting."""

from benchmarks.interfaces.timing import COST, command_cost
from benchmarks.scaling.rig import rig, table


def rows(inputs):
    (config := inputs.folder / "check.yaml").write_text("cameras: {door: demo}")
    with rig() as (server, pipeline):
        pipeline.call("XADD", pipeline.link.keys.events, "*", "camera", "door", "json", "{}")
        for label, *arguments in (
            ("--help", "--help"),
            ("run --help", "run", "--help"),
            ("check", "check", "--config", config),
            ("status", "status", "--redis", server.url),
            ("watch --count 1", "watch", "--after", 0, "--count", 1, "--redis", server.url),
        ):
            yield f"`{label}`", *command_cost(*arguments, tries=3)


def report(inputs):
    table(["Command", *COST], rows(inputs))
