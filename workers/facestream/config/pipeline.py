"""The settings of a whole pipeline."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from facestream.config.camera import Camera, accept_source, source_kind
from facestream.config.section import Name, Section
from facestream.config.sinks import History, Sink, Snapshots
from facestream.config.urls import redact
from facestream.detector.settings import Method
from facestream.errors import SettingError
from facestream.names import DEFAULT_PREFIX, MAX_NAME_CHARACTERS, UNPRINTABLE, check_name

VERSION = 1


class Redis(Section):
    """The server that carries the pipeline."""

    url: str | None = Field(
        default=None, exclude=True, repr=False, description="With none, `run` starts a private server."
    )
    prefix: str = Field(
        default=DEFAULT_PREFIX,
        pattern=r"^[\w.:-]{1,64}$",
        description="Starts every key, so pipelines can share.",
    )
    partitions: int | None = Field(
        default=None,
        ge=1,
        le=1024,
        description="The most difference or arbitrate workers that can share the cameras. By default as "
        "in the running pipeline, or else 16.",
    )
    allow_persistence: bool = Field(
        default=False, description="Accept a server that writes its data, frames included, to disk."
    )


class Limits(Section):
    """Bounds on memory and delay."""

    max_age_seconds: float = Field(
        default=1, ge=0.1, le=600, description="A live frame that has waited longer is dropped."
    )
    frame_memory_mb: float = Field(
        default=256,
        ge=1,
        le=1e6,
        description="Redis memory for frames in flight, shared among all the feeders.",
    )
    results_kept: int = Field(default=10_000, ge=100, le=10**8, description="Entries in the results stream.")
    events_kept: int = Field(default=100_000, ge=100, le=10**8, description="Entries in the events stream.")
    faces_mb: float = Field(default=64, gt=0, le=1e6, description="Redis memory for the faces stream.")
    faces_seconds: float = Field(
        default=600, ge=1, le=1e8, description="How long the faces stream keeps a face."
    )
    max_discovered_cameras: int = Field(
        default=256, ge=0, le=10_000, description="Cameras that may appear by XADD without being listed."
    )
    max_image_mb: float = Field(
        default=16, gt=0, le=512, description="The largest picture that XADD may send."
    )


class Config(Section):
    """A facestream pipeline."""

    # Sections' defaults are constructed, since validating them would make every import build their schemas.
    version: int = Field(default=VERSION, ge=1, le=VERSION, description="The version of this format.")
    cameras: dict[Name, Camera] = Field(default={}, description="Cameras by name.")
    defaults: Camera = Field(
        default=Camera.model_construct(),
        description="Settings for every camera, also those that appear by XADD.",
    )
    detector: Method = Field(default=Method(), description="The networks, and how they are run.")
    sinks: dict[Name, Sink] = Field(default={}, description="Outputs by name.")
    history: History = Field(default=History.model_construct(), description="Where past events are kept.")
    snapshots: Snapshots = Field(default=Snapshots.model_construct(), description="Where snapshots are kept.")
    replicas: dict[
        Literal["feed", "difference", "scan", "verify", "arbitrate"], Annotated[int, Field(ge=0, le=256)]
    ] = Field(default={}, description="How many workers of each stage `run` starts; by default one.")
    redis: Redis = Field(default=Redis.model_construct(), description="The Redis server.")
    limits: Limits = Field(default=Limits.model_construct(), description="Bounds on memory and delay.")

    def camera(self, name: str) -> Camera:
        return self.cameras.get(name, self.defaults)

    @property
    def has_snapshots(self) -> bool:
        return any(camera.snapshots for camera in (self.defaults, *self.cameras.values()))

    @property
    def needs_sink_worker(self) -> bool:
        return bool(self.sinks) or self.has_snapshots or self.history.enabled

    @property
    def event_sinks(self) -> dict[str, Sink]:
        return {name: sink for name, sink in self.sinks.items() if sink.send == "events"}

    def without_history(self) -> Self:
        return self.model_copy(update={"history": self.history.model_copy(update={"enabled": False})})

    def with_sources(self, sources: Sequence[str], name: str | None = None) -> Self:
        """These settings, with sources from the command line as the only cameras."""
        cameras: dict[str, Camera] = {}
        repeats: Counter[str] = Counter()
        for position, source in enumerate(sources, 1):
            stem = check_name(name) if name is not None else camera_name(source)
            unique = stem
            while unique in cameras:
                repeats[stem] += 1
                unique = f"{stem}-{repeats[stem] + 1}"
            try:
                accepted = accept_source(source, unique, os.environ)
            except SettingError as error:
                raise SettingError(f"source {position}: {error}") from None
            cameras[unique] = self.defaults.model_copy(update={"source": accepted})
        return self.model_copy(update={"cameras": cameras})


def camera_name(source: str) -> str:
    """A file's stem, a folder's name, or a URL's host and path."""
    if source_kind(source) == "url":
        name = re.sub(r"\W+", "-", redact(source).partition("://")[2]).strip("-")
    else:
        path = Path(source)
        name = path.resolve().name if os.path.isdir(path) else path.stem  # noqa: PTH112 (never raises)
    printable = UNPRINTABLE.sub(" ", name)
    # Leave room for the number that tells two files of one name apart.
    return printable[: MAX_NAME_CHARACTERS - 6] if printable.strip() else "camera"
