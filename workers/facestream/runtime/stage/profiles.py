"""A camera's settings and networks, as the stages take them, from the digest on a frame's ticket."""

import tempfile
from functools import cached_property, lru_cache
from pathlib import Path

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

_PROFILES_KEPT = 4096
_CASCADES_KEPT = 4


class Setup:
    def __init__(self, profile: CameraSettings) -> None:
        self.profile = profile
        self.camera = Camera.model_validate_json(profile.camera)

    @cached_property
    def background(self) -> Image | None:
        if self.profile.background is None:
            return None
        from facestream.sources.pictures import Picture

        return Picture(self.profile.background).grey()


class Profiles:
    """Each method raises Expired if Redis no longer has what it needs."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.setup = lru_cache(_PROFILES_KEPT)(self._setup)
        self._cascades: dict[tuple[str, str | None], tuple[Cascade, object]] = {}

    def cascade(self, shard: Shard, setup: Setup) -> Cascade:
        key = setup.profile.method, setup.profile.model
        if key not in self._cascades:
            if len(self._cascades) == _CASCADES_KEPT:
                del self._cascades[next(iter(self._cascades))]
            self._cascades[key] = self._load(shard, *key)
        return self._cascades[key][0]

    def _setup(self, shard: Shard, digest: str) -> Setup:
        if (profile := read_camera_settings(self._link, shard, digest)) is None:
            raise Expired
        return Setup(profile)

    def _load(self, shard: Shard, method: str, model: str | None) -> tuple[Cascade, object]:
        """The cascade, and the folder that must last as long as it does."""
        if model is None:
            return Cascade(Method.model_validate_json(method)), None
        if (blob := read_blob(self._link, shard, model)) is None:
            raise Expired
        folder = tempfile.TemporaryDirectory(prefix="facestream-model-")
        for name, content in msgspec.msgpack.decode(blob, type=dict[str, bytes]).items():
            Path(folder.name, Path(name).name).write_bytes(content)
        return Cascade(Method.model_validate_json(method), Model(Path(folder.name))), folder
