"""What a feeder is to do for one camera."""

from dataclasses import dataclass
from functools import cached_property

from facestream.config import Camera
from facestream.transport.control.settings import Settings, digest


@dataclass(frozen=True)
class Plan:
    camera: Camera
    settings: Settings
    run: str = ""  # the supervisor that waits for this file's lines

    @cached_property
    def blobs(self) -> dict[str, bytes]:
        return self.settings.profile(self.camera, self.run)

    @cached_property
    def job(self) -> str:
        """Changes whenever the camera's lane must start again."""
        return digest(f"{self.camera.source} {' '.join(self.blobs)} {self.settings.config.limits}".encode())
