"""Settings in Redis, so that a worker on another host needs only the URL.

A pipeline's settings are published whole, for feeders and sinks. A feeder then stores each camera's part
beside the camera's frames, and each frame names that part by its digest. So no result depends on when
a worker heard of an edit.
"""

import hashlib
import stat
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from pydantic import ValidationError

from facestream.config import Camera, Config
from facestream.errors import RedisError, SettingError, SourceError
from facestream.transport.connection.link import Link
from facestream.transport.control.members import SETTINGS_SECONDS
from facestream.transport.control.records import CameraSettings, pack
from facestream.transport.control.summary import Summary

_MAX_BACKGROUND_MB = 64


def digest(blob: bytes) -> str:
    return hashlib.blake2b(blob, digest_size=8).hexdigest()


class Settings(Struct, frozen=True, dict=True):
    """A configuration, with the files that it names. Secrets are in it only as names of variables."""

    json: str
    model: bytes | None  # msgpack: the contents of the model's files, by name
    backgrounds: dict[str, bytes]

    @classmethod
    def of(cls, config: Config) -> Self:
        """Refuses a model or a background that would fail in every worker."""
        folder = config.detector.model
        paths = {camera.background for camera in (config.defaults, *config.cameras.values())}
        backgrounds = {path: _read_background(Path(path)) for path in sorted(filter(None, paths))}
        return cls(config.model_dump_json(), _read_model(folder) if folder else None, backgrounds)

    @cached_property
    def config(self) -> Config:
        try:
            return Config.model_validate_json(self.json)
        except ValidationError:
            raise RedisError("the pipeline's settings were published by a later release; upgrade") from None

    @cached_property
    def digest(self) -> str:
        return digest(pack(self))

    @cached_property
    def _model_blob(self) -> dict[str, bytes]:
        return {digest(self.model): self.model} if self.model else {}

    def camera_blobs(self, camera: Camera, run: str) -> dict[str, bytes]:
        """What the stages need for a camera, by digest: first its CameraSettings, then any model."""
        packed = pack(
            CameraSettings(
                camera.model_dump_json(exclude={"source", "background"}),
                self.config.detector.model_dump_json(exclude={"model"}),
                next(iter(self._model_blob), None),
                self.backgrounds.get(camera.background or ""),
                run,
            )
        )
        return {digest(packed): packed, **self._model_blob}


def publish(link: Link, settings: Settings) -> None:
    key = link.keys.control("settings")
    config = settings.config
    changes_only = all(camera.changes_only for camera in config.cameras.values() or [config.defaults])
    summary = pack(Summary(list(config.cameras), config.needs_sink_worker, not changes_only))
    store = ("HSET", key, "digest", settings.digest, "settings", pack(settings), "summary", summary)
    link.batch(key, [store, ("EXPIRE", key, SETTINGS_SECONDS)])


def fetch(link: Link) -> Settings | None:
    key = link.keys.control("settings")
    packed = link.call(key, "HGET", key, "settings")
    return msgspec.msgpack.decode(packed, type=Settings) if packed else None


def _read_model(folder: Path) -> bytes:
    from facestream.detector.model import Model

    model = Model(folder)
    model.load_all()
    return pack(model.files())


def _read_background(path: Path) -> bytes:
    from facestream.sources.pictures import Picture

    try:
        # Reading a pipe or a device might never end.
        if not stat.S_ISREG((facts := path.stat()).st_mode) or facts.st_size > _MAX_BACKGROUND_MB << 20:
            raise SettingError(f"{path}: a background is a picture file of at most {_MAX_BACKGROUND_MB} MB")
        Picture(content := path.read_bytes()).grey()
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except SourceError as error:
        raise SettingError(f"{path} cannot be a background: {error}") from None
    return content
