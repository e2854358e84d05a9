"""A camera's settings and networks, as the stages take them, from the digest in a frame's envelope."""

from functools import cached_property, lru_cache

import msgspec

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.grey import Image
from facestream.detector.model import Model
from facestream.detector.settings import Method
from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Link
from facestream.transport.control.records import CameraSettings, read_blob, read_camera_settings
from facestream.transport.queues.pixels import Expired

_SETTINGS_KEPT = 4096
_CASCADES_KEPT = 4


class LoadedSettings:
    def __init__(self, stored: CameraSettings) -> None:
        self.stored = stored
        self.camera = Camera.model_validate_json(stored.camera)

    @cached_property
    def background(self) -> Image | None:
        if self.stored.background is None:
            return None
        from facestream.sources.pictures import Picture

        return Picture(self.stored.background).grey()


class SettingsCache:
    """Each method raises Expired if Redis no longer has what it needs."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.load = lru_cache(_SETTINGS_KEPT)(self._load)
        self._cascades: dict[tuple[str, str | None], Cascade] = {}

    def cascade(self, shard: Shard, settings: LoadedSettings) -> Cascade:
        method, digest = key = settings.stored.method, settings.stored.model
        if key not in self._cascades:
            if len(self._cascades) == _CASCADES_KEPT:
                del self._cascades[next(iter(self._cascades))]
            model = self._model(shard, digest) if digest else None
            self._cascades[key] = Cascade(Method.model_validate_json(method), model)
        return self._cascades[key]

    def _load(self, shard: Shard, digest: str) -> LoadedSettings:
        if (stored := read_camera_settings(self._link, shard, digest)) is None:
            raise Expired
        return LoadedSettings(stored)

    def _model(self, shard: Shard, digest: str) -> Model:
        if (blob := read_blob(self._link, shard, digest)) is None:
            raise Expired
        return Model.from_files(msgspec.msgpack.decode(blob, type=dict[str, bytes]))
