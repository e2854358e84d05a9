"""Putting a camera's frames back in order, after they have taken different ways through the stages."""

from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct, field

Item = TypeVar("Item")


class Gap(NamedTuple):
    """Frames that were given up on."""

    frames: int


class Order(Struct, Generic[Item], array_like=True):
    """Every frame's number comes out exactly once, in order: as its frame, or within a gap."""

    next: int = 0
    waiting: dict[int, Item] = field(default_factory=dict)
    #: Markers take no number of their own: each comes out before the frame whose number it has.
    markers: list[tuple[int, Item]] = field(default_factory=list)

    def add(self, number: int, frame: Item) -> bool:
        """False if the number has been seen, or given up on."""
        if number < self.next or number in self.waiting:
            return False
        self.waiting[number] = frame
        return True

    def mark(self, number: int, marker: Item) -> None:
        self.markers.append((number, marker))
        self.markers.sort(key=lambda pair: pair[0])

    def release(self, overdue: int = 0) -> Iterator[Item | Gap]:
        """What is next in order, waiting for no frame below `overdue`."""
        while True:
            if self.markers and self.markers[0][0] <= self.next:
                yield self.markers.pop(0)[1]
            elif self.next in self.waiting:
                self.next += 1
                yield self.waiting.pop(self.next - 1)
            elif self.next < overdue:
                start, self.next = self.next, min([overdue, *self.waiting, *(at for at, _ in self.markers)])
                yield Gap(self.next - start)
            else:
                return
