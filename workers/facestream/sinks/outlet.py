"""What every sink does."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from facestream.errors import FacestreamError, SettingError

#: A camera's name, and one result or event of it as JSON.
Line = tuple[str, bytes]


class CameraNow(NamedTuple):
    up: bool
    faces: Mapping[str, int]  # visits that have begun and not ended, by zone; "" is the whole picture
    listed: bool  # in the pipeline's settings


class DeliveryError(FacestreamError):
    """The receiver did not take the lines. They will be offered again."""

    #: How long the receiver has asked to be left alone.
    wait_seconds = 0.0


class RefusalError(DeliveryError):
    """The receiver objects to the line itself, and may never take it."""


class Outlet(ABC):
    #: The most lines that one delivery may hold. After a failure, all of them are sent again.
    batch = 500

    @abstractmethod
    def deliver(self, lines: Sequence[Line]) -> None:
        """Return once the receiver has every line, or raise DeliveryError."""

    def check(self) -> None:  # noqa: B027 (most sinks cannot tell without sending)
        """Raise DeliveryError if the receiver is known to be away."""

    def show(self, cameras: Mapping[str, CameraNow]) -> None:  # noqa: B027 (most sinks keep no state)
        """Bring what the receiver keeps up to date."""

    @abstractmethod
    def close(self) -> None: ...


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise SettingError(f"ca_file: {ca_file} holds no PEM certificate") from None
    except OSError as error:
        raise SettingError(f"ca_file: {ca_file}: {error.strerror}") from None
