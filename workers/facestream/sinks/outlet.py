"""What every sink does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from facestream.errors import FacestreamError

#: A camera's name, and one result or event of it as JSON.
Line = tuple[str, bytes]


class DeliveryError(FacestreamError):
    """The receiver did not take the lines. They will be offered again."""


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

    @abstractmethod
    def close(self) -> None: ...
