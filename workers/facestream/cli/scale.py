"""`facestream scale`: change the number of a running `run`'s workers."""

import time
from collections import Counter
from typing import Annotated

import typer

from facestream.cli import options
from facestream.errors import FacestreamError, SettingError

_WAIT_SECONDS = 60


def scale(
    counts: Annotated[list[str], typer.Argument(metavar="STAGE=N", help="For example scan=4 verify=2.")],
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Which `run`, if several share the pipeline.")
    ] = None,
    config: options.ConfigOption = None,
    redis: options.RedisOption = None,
    prefix: options.PrefixOption = None,
) -> None:
    """Change how many workers a running `facestream run` keeps, and wait until it has them."""
    from facestream.transport.connection.link import TROUBLE, connect
    from facestream.transport.control.members import read_heartbeats
    from facestream.transport.control.runs import request_replicas

    wanted = options.parse_replicas(counts)
    link = connect(*options.address(redis, prefix, config))
    try:
        runs = {each.member.id: each.host for each in read_heartbeats(link)[1] if each.member.stage == "run"}
        chosen = [name for name in runs if run in (None, name)]
        if not chosen:
            raise SettingError(
                "no such `facestream run` is in this pipeline; add workers with `facestream worker STAGE`"
            )
        if len(chosen) > 1:
            choices = " or ".join(f"{name} (on {host})" for name, host in runs.items())
            raise SettingError(f"several runs share this pipeline: give --run {choices}")
        request_replicas(link, chosen[0], wanted)
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            found = Counter(
                each.member.stage for each in read_heartbeats(link)[1] if each.member.run == chosen[0]
            )
            if all(found[stage] == count for stage, count in wanted.items()):
                return print(" ".join(f"{stage}={count}" for stage, count in wanted.items()))
            if not found["run"]:
                raise FacestreamError("the run has ended")
            time.sleep(0.2)
    except TROUBLE as error:
        raise link.explain(error) from None
    raise FacestreamError(f"the run does not have those workers after {_WAIT_SECONDS} s; see its log")
