"""`facestream run`: the whole pipeline on this host."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from facestream.cli import detection, options
from facestream.errors import SettingError, SourceError

if TYPE_CHECKING:
    from facestream.config import Config

log = logging.getLogger(__name__)


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE", help="Files, folders, URLs or webcams, in place of the configured cameras."
        ),
    ] = None,
    config: options.ConfigOption = None,
    redis: options.RedisOption = None,
    prefix: options.PrefixOption = None,
    replicas: Annotated[
        str, typer.Option(metavar="STAGE=N,...", help="Workers of each stage; by default one.")
    ] = "",
    jsonl: Annotated[
        str | None, typer.Option(metavar="FILE|-", help="Write a line of JSON for each frame.")
    ] = None,
    min_face: detection.MinFace = None,
    threshold: detection.Threshold = None,
    model: detection.ModelFolder = None,
    scan: detection.ScanMode = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="Play files as live cameras: paced, and for ever.")
    ] = False,
    start: detection.Start = None,
    start_pattern: detection.StartPattern = None,
    site: options.SiteOption = "",
    web: options.WebOption = None,
    log_json: options.LogJsonOption = False,
) -> None:
    """Run the pipeline on SOURCEs, or else on the cameras of ./pipeline.yaml. With files alone, it exits."""
    started = time.monotonic()
    options.limit_threads()
    from facestream.config import Config, ConfigFile
    from facestream.runtime.monitoring import logs
    from facestream.runtime.run.private_server import PrivateServer
    from facestream.runtime.run.supervisor import Run, Supervisor
    from facestream.transport.connection.link import connect
    from facestream.web.server import Page

    logs.configure("run", log_json)
    counts = options.parse_replicas([replicas])
    if config is None and not sources and options.DEFAULT_CONFIG.exists():
        config = options.DEFAULT_CONFIG
    file = ConfigFile(config) if config else None
    settings = file.config if file else Config()
    given = {"min_face": min_face, "threshold": threshold, "model": model, "scan": scan, "loop": loop or None}
    given |= {"start": start, "start_pattern": start_pattern}
    if sources:
        settings = detection.settings_from(config, None, given | {"site": site or None}).with_sources(sources)
    elif named := [f"--{key.replace('_', '-')}" for key, value in given.items() if value is not None]:
        raise SettingError(f"{named[0]} applies to SOURCEs; for configured cameras, set it in the file")
    settings, failed = _without_missing_files(settings, bool(sources))
    url, prefix = redis or settings.redis.url, options.key_prefix(prefix, settings.redis)
    if config is None and options.DEFAULT_CONFIG.is_file():
        settings = _with_history_of(options.DEFAULT_CONFIG, settings, prefix)

    with contextlib.ExitStack() as stack:
        server = None
        if not url:
            server = PrivateServer(prefix)
            stack.callback(server.close)
            server.wait_until_ready()
            url = server.url
        link = connect(url, prefix)
        page = Page(link, web)
        stack.callback(page.close)
        page.start()
        output = stack.enter_context(_open_output(jsonl, settings, config)) if jsonl else None
        on_terminal = sys.stderr.isatty() and not log_json and not (output and output.isatty())
        environment = {
            "FACESTREAM_REDIS": url,
            "FACESTREAM_PREFIX": prefix,
            "FACESTREAM_LOG_JSON": str(int(log_json)),
        }
        plan = Run(settings, file, bool(sources), counts, site, output, on_terminal, environment)
        supervisor = Supervisor(plan, link, server)

        def announce() -> None:
            log.info("the live page is at %s", page.url)
            if server:
                log.info("Redis is at %s", server.url)
            if not settings.cameras:
                log.info("no cameras are listed; waiting for pictures in %s", link.keys.inbox("NAME"))

        writer = supervisor.serve(announce)
    if frames := sum(writer.frames.values()):
        log.info("%s frames in %.1f s", f"{frames:,}", time.monotonic() - started)
    if failed or any(writer.ended.values()):
        raise typer.Exit(SourceError.exit_code)
    if not supervisor.is_live and not writer.is_done:
        raise typer.Exit(options.INTERRUPTED)


def _with_history_of(config: Path, settings: "Config", prefix: str) -> "Config":
    """Count SOURCEs where `report` in this folder looks. The file's sinks keep what they are owed."""
    from facestream.config.file import load_sections
    from facestream.sinks.history.location import history_file

    try:
        theirs = load_sections(config, "history").history
    except SettingError:  # nobody asked for that file
        return settings
    history = theirs.model_copy(update={"path": history_file(theirs, prefix), "pipeline": ""})
    return settings.model_copy(update={"history": history})


def _without_missing_files(settings: "Config", typed: bool) -> tuple["Config", bool]:
    """A configured live camera may yet appear; anything else that is missing is reported now."""
    cameras = {name: camera for name, camera in settings.cameras.items() if typed or not camera.live}
    problems = {name: problem for name, camera in cameras.items() if (problem := options.missing(camera))}
    for problem in problems.values():
        log.error("%s", problem)
    if problems and len(problems) == len(settings.cameras):
        raise typer.Exit(SourceError.exit_code)
    left = {name: camera for name, camera in settings.cameras.items() if name not in problems}
    return settings.model_copy(update={"cameras": left}), bool(problems)


def _open_output(name: str, settings: "Config", config: Path | None) -> BinaryIO:
    if name == "-":
        return open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)
    path = Path(name)
    inputs: Iterable[str | Path | None] = (config, *(camera.source for camera in settings.cameras.values()))
    try:
        if path.is_file():
            with path.open("rb") as old:
                # Also catches `--jsonl a.mp4 b.mp4`, where the output's name was forgotten.
                foreign = old.read(1) not in (b"", b"{") and path.suffix.lower() not in (
                    ".jsonl",
                    ".json",
                    ".txt",
                )
            if foreign or any(each and Path(each).exists() and path.samefile(each) for each in inputs):
                raise SettingError(f"--jsonl {name}: this would overwrite a file that holds no results")
        return path.open("wb", buffering=0)
    except OSError as error:
        raise SettingError(f"--jsonl {name}: {error.strerror}") from None
