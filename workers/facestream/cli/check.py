"""`facestream check`: find mistakes before the pipeline runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facestream.cli.options import ConfigOption, RedisOption
from facestream.errors import FacestreamError, RedisError, SourceError

if TYPE_CHECKING:
    from facestream.config import Config


def check(
    file: Annotated[
        Path | None, typer.Argument(help="The file to check.", show_default="pipeline.yaml")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also open each camera, and look at the Redis server's settings.")
    ] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the file's JSON Schema, and exit.")] = False,
    config: ConfigOption = None,
    redis: RedisOption = None,
) -> None:
    """Check a configuration file, with the variables and files that it names."""
    import json

    from facestream.config import load
    from facestream.config.schema import json_schema
    from facestream.transport.control.settings import Settings

    if schema:
        typer.echo(json.dumps(json_schema(), indent=2))
        return
    path = file or config or Path("pipeline.yaml")
    settings = load(path, local=True)
    Settings.of(settings)  # loads the model and the background pictures
    typer.echo(
        f"{path} is valid: {_count(len(settings.cameras), 'camera')}, {_count(len(settings.sinks), 'sink')}"
    )
    if probe:
        failures = [_probe_cameras(settings), _probe_redis(settings, redis or settings.redis.url)]
        if failure := next(filter(None, failures), None):
            raise failure


def _probe_cameras(settings: "Config") -> FacestreamError | None:
    from facestream.offline.probe import Report, probe_all

    failed, cores = 0, 0.0
    for name, report in probe_all(settings):
        typer.echo(f"{name}: {report}")
        failed += isinstance(report, SourceError)
        cores += report.cores if isinstance(report, Report) and report.live else 0
    if cores:
        typer.echo(
            f"Live cameras need about {cores:.2f} cores to decode and analyse, and more in a busier scene."
        )
    return SourceError(f"{_count(failed, 'camera')} could not be read") if failed else None


def _probe_redis(settings: "Config", url: str | None) -> FacestreamError | None:
    from facestream.transport.connection.link import connect
    from facestream.transport.connection.server import review

    if url is None:
        typer.echo("Redis: no URL is given, so `run` starts a private server")
        return None
    try:
        link = connect(url, settings.redis.prefix)
        findings = review(link, settings.redis.allow_persistence)
    except RedisError as error:
        typer.echo(f"Redis: {error}")
        return RedisError("Redis could not be reached")
    for text in [finding.text for finding in findings] or ["is fit"]:
        typer.echo(f"Redis at {link.address} {text}")
    link.close()
    return RedisError("Redis would be refused") if any(finding.fatal for finding in findings) else None


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
