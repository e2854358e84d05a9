"""Options that several commands share, and what follows from them."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facestream.errors import RedisError, SettingError

if TYPE_CHECKING:
    from facestream.config import Camera, Config
    from facestream.config.pipeline import Redis

DEFAULT_CONFIG = Path("pipeline.yaml")
MAX_REPLICAS = 256
#: The exit status after a signal has cut files short.
INTERRUPTED = 130

RedisOption = Annotated[
    str | None,
    typer.Option(
        "--redis",
        metavar="URL",
        envvar="FACESTREAM_REDIS",
        help="The Redis server: redis://, rediss:// or unix://.",
    ),
]
PrefixOption = Annotated[
    str | None,
    typer.Option(
        "--prefix",
        metavar="NAME",
        envvar="FACESTREAM_PREFIX",
        help="Starts every Redis key.",
        show_default="facestream",
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", envvar="FACESTREAM_CONFIG", help="A pipeline.yaml.")
]
LogJsonOption = Annotated[
    bool, typer.Option("--log-json", envvar="FACESTREAM_LOG_JSON", help="Log JSON lines.")
]
WebOption = Annotated[
    str | None,
    typer.Option(
        "--web",
        metavar="HOST:PORT",
        envvar="FACESTREAM_WEB",
        help="Where the page listens.",
        show_default="127.0.0.1:8470",
    ),
]
MetricsOption = Annotated[
    str | None,
    typer.Option(
        "--metrics",
        metavar="HOST:PORT",
        envvar="FACESTREAM_METRICS",
        help="Where metrics and health are served.",
        show_default="a free port on 127.0.0.1",
    ),
]
SiteOption = Annotated[
    str,
    typer.Option("--site", metavar="NAME", envvar="FACESTREAM_SITE", help="Feed the cameras of this site."),
]


def key_prefix(prefix: str | None, section: "Redis | None") -> str:
    from facestream.names import DEFAULT_PREFIX

    if prefix is None:
        return section.prefix if section else DEFAULT_PREFIX
    from facestream.config import validated
    from facestream.config.pipeline import Redis

    return validated(Redis, prefix=prefix).prefix


def address(redis: str | None, prefix: str | None, config: "Config | Path | None") -> tuple[str, str]:
    """The pipeline's URL and key prefix, found as `run` finds them; else those of a `run` on this host."""
    if config is None and not (redis and prefix) and DEFAULT_CONFIG.is_file():
        try:
            return address(redis, prefix, DEFAULT_CONFIG)
        except SettingError:
            # The file may be in the middle of an edit, and nobody asked for it.
            with contextlib.suppress(RedisError):
                return _address(redis, prefix, None)
            raise
    if isinstance(config, Path):
        from facestream.config.file import load_sections

        return _address(redis, prefix, load_sections(config, "redis").redis)
    return _address(redis, prefix, config.redis if config else None)


def _address(redis: str | None, prefix: str | None, section: "Redis | None") -> tuple[str, str]:
    from facestream.runtime.run.private_server import find_server

    if url := redis or (section and section.url):
        return url, key_prefix(prefix, section)
    url, its_prefix = find_server()
    return url, its_prefix if prefix is None else key_prefix(prefix, None)


def parse_replicas(words: list[str]) -> dict[str, int]:
    """From `scan=2,verify=2`, or the same as separate words."""
    from facestream.config.section import suggestion
    from facestream.transport.connection.keys import STAGES

    replicas = {}
    for item in filter(None, (item.strip() for word in words for item in word.split(","))):
        stage, _, count = (part.strip() for part in item.partition("="))
        if stage not in STAGES:
            raise SettingError(f"unknown stage '{stage}'; {suggestion(stage, STAGES)}")
        if not (count.isascii() and count.isdigit() and len(count) < 9 and int(count) <= MAX_REPLICAS):
            raise SettingError(
                f"'{item}': write a number of workers from 0 to {MAX_REPLICAS}, as in {stage}=2"
            )
        replicas[stage] = int(count)
    return replicas


def limit_threads() -> None:
    """A pipeline's parallelism comes from its processes. Call this before numpy is imported."""
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM":
        os.environ.setdefault(name, "1")


def missing(camera: "Camera") -> str | None:
    """The complaint, if the camera is a file that is not there."""
    try:
        if camera.kind == "path":
            Path((camera.source or "").encode().decode()).stat()
    except UnicodeError:
        return f"{camera.source!a}: its name is not UTF-8; rename it"
    except OSError as error:
        return f"{camera.source}: {error.strerror}"
    return None
