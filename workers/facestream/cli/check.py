"""`facestream check`: find mistakes before the pipeline runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facestream.cli.options import ConfigOption, RedisOption
from facestream.errors import FacestreamError, RedisError, SourceError

if TYPE_CHECKING:
    from facestream.config import Config

_PROBE_SECONDS = 3.0


def check(
    file: Annotated[
        Path | None, typer.Argument(help="The file to check.", show_default="pipeline.yaml")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also open each camera, and look at the Redis server's settings.")
    ] = False,
    seconds: Annotated[
        float | None,
        typer.Option(min=0.1, max=3600, help="How long --probe watches each camera.", show_default="3"),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="With --probe, save a picture of each camera's masks, zones and faces."
        ),
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the file's JSON Schema, and exit.")] = False,
    config: ConfigOption = None,
    redis: RedisOption = None,
) -> None:
    """Check a configuration file, with the variables and files that it names."""
    import json

    from facestream.config import load
    from facestream.config.schema import json_schema
    from facestream.runtime.bundle import bundle

    if schema:
        typer.echo(json.dumps(json_schema(), indent=2))
        return
    path = file or config or Path("pipeline.yaml")
    settings = load(path, local=True)
    bundle(settings)  # loads the model and the background pictures
    typer.echo(
        f"{path} is valid: {_count(len(settings.cameras), 'camera')}, {_count(len(settings.sinks), 'sink')}"
    )
    if probe or seconds or save:
        failures = [
            _probe_cameras(settings, seconds or _PROBE_SECONDS, save),
            _probe_redis(settings, redis or settings.redis.url),
        ]
        if failure := next(filter(None, failures), None):
            raise failure


def _probe_cameras(settings: "Config", seconds: float, folder: Path | None) -> FacestreamError | None:
    from facestream.offline.advice import findings, summary
    from facestream.offline.annotated import Drawings
    from facestream.offline.probe import Report, probe_all

    inputs = [camera.source for camera in settings.cameras.values() if camera.kind == "path"]
    inputs += [camera.background for camera in settings.cameras.values()]
    drawings = Drawings(folder, [*filter(None, inputs)], "--save") if folder else None
    failed, cores = 0, 0.0
    for name, report in probe_all(settings, seconds):
        if not isinstance(report, Report):
            typer.echo(f"{name}: {report}")
            failed += isinstance(report, SourceError)
            continue
        typer.echo("\n  ".join([f"{name}: {summary(report)}", *findings(report)]))
        cores += report.cores if report.camera.live else 0
        if drawings and report.picture is not None:
            typer.echo(f"  Saved {drawings.named(name, report.picture)}")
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
