"""Settings in Redis, so that a worker on another host needs only the URL.

A pipeline's settings are published whole, for feeders and sinks. A feeder then stores each camera's part
beside the camera's frames, and each frame names that part by its digest. So no result depends on when
a worker heard of an edit.
"""

import hashlib
from functools import cached_property

import msgspec
from msgspec import Struct
from pydantic import ValidationError

from facestream.config import Camera, Config
from facestream.errors import RedisError
from facestream.transport.connection.link import Link
from facestream.transport.control.members import SETTINGS_SECONDS
from facestream.transport.control.records import CameraSettings, pack
from facestream.transport.control.summary import Summary


def digest(blob: bytes) -> str:
    return hashlib.blake2b(blob, digest_size=8).hexdigest()


class Settings(Struct, frozen=True, dict=True):
    """A configuration, with the files that it names. Secrets are in it only as names of variables."""

    json: str
    model: bytes | None  # msgpack: the contents of the model's files, by name
    backgrounds: dict[str, bytes]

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
