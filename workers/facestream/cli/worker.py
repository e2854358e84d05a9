"""`facestream worker`: one process of one stage."""

from typing import Annotated

import typer

from facestream.cli import options
from facestream.errors import SettingError


def worker(
    stage: Annotated[
        str, typer.Argument(metavar="STAGE", help="feed, difference, scan, verify, arbitrate or sink.")
    ],
    config: options.ConfigOption = None,
    redis: options.RedisOption = None,
    prefix: options.PrefixOption = None,
    site: options.SiteOption = "",
    metrics: options.MetricsOption = None,
    log_json: options.LogJsonOption = False,
    supervised: Annotated[bool, typer.Option("--supervised", hidden=True)] = False,
) -> None:
    """Join a pipeline as one worker. It waits for Redis if that is not up yet."""
    options.limit_threads()
    from facestream.config import ConfigFile
    from facestream.config.section import suggestion
    from facestream.runtime import service
    from facestream.runtime.monitoring import logs
    from facestream.runtime.publisher import Publisher
    from facestream.runtime.worker import Worker, new_id
    from facestream.transport.connection.keys import STAGES
    from facestream.transport.connection.link import Link
    from facestream.transport.control.members import Member

    if stage not in (stages := (*STAGES, "sink")):
        raise SettingError(f"unknown stage '{stage}'; {suggestion(stage, stages)}")
    logs.configure(stage, log_json)
    file = ConfigFile(config) if config else None
    link = Link(*options.address(redis, prefix, file.config if file else None))
    if supervised:
        return service.serve_supervised(link)
    member = Member(stage, new_id(), site if stage == "feed" else "")
    publisher = Publisher(link, member, file.config, file) if file else None
    with Worker(link, member, file=file, publisher=publisher, metrics_address=metrics) as process:
        serve = service.load(stage)
        if process.join(wait=True):
            serve(process)
