"""Properties of ordering, sharing and message parsing."""

from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from redis.crc import key_slot

from facestream.cli.options import parse_replicas
from facestream.errors import SettingError
from facestream.stages.messages import Frame, Thumbnail
from facestream.stages.order import Gap, Order
from facestream.transport.connection.keys import STAGES, Keys, Layout
from facestream.transport.control.leases import balance
from facestream.transport.control.records import pack
from facestream.transport.queues.routing import Envelope, open_entry, route

seeded = settings(derandomize=True, deadline=None, max_examples=150)
workers = st.sets(st.sampled_from("abcdefghij"), min_size=1)

FRAME = Frame("door", 1, 3, "door.mp4", 3, 0.12, 1.5, False, (640, 360), (320, 180))
ENVELOPE = Envelope("door", 3, "settings", Thumbnail(FRAME, b"means"), 1.5, 1.0, "pixels")


@seeded
@given(st.lists(st.tuples(st.sampled_from(["frame", "frame", "marker", "give up"]), st.integers(0, 30))))
def test_every_number_comes_out_once_and_in_order_across_restarts(happenings):
    order, numbers, markers = Order(), [], 0
    for kind, number in [*happenings, ("give up", 31)]:
        if kind == "frame":
            order.add(number, number)
        elif kind == "marker":
            late = number < order.next
            order.mark(number, -1 - (order.next if late else number))
        for item in order.release(number if kind == "give up" else 0):
            if isinstance(item, Gap):
                numbers += range(len(numbers), len(numbers) + item.frames)
            elif item < 0:
                markers += 1
                assert -1 - item == len(numbers)
            else:
                numbers.append(item)
        order = msgspec.msgpack.decode(pack(order), type=Order[int])

    assert numbers == list(range(31))
    assert markers == sum(kind == "marker" for kind, _ in happenings)


@seeded
@given(st.lists(st.integers(1, 9), max_size=40), workers, workers)
def test_work_is_spread_evenly_and_an_even_table_is_left_alone(weights, before, after):
    items = {str(index): weight for index, weight in enumerate(weights)}
    table = balance(balance({}, items, before), items, after)

    loads = Counter(dict.fromkeys(after, 0))
    for item, worker in table.items():
        loads[worker] += items[item]
    assert table.keys() == items.keys()
    assert loads.keys() == after
    assert max(loads.values()) - min(loads.values()) <= max(weights, default=0)
    assert balance(table, items, after) == table


@seeded
@given(st.integers(0, 60), workers)
def test_a_new_camera_or_a_dead_worker_moves_no_other_camera(count, living):
    cameras = dict.fromkeys(map(str, range(count)), 1)
    table = balance({}, cameras, living | {"dying"})

    assert balance(table, cameras | {"new": 1}, living | {"dying"}).items() >= table.items()
    survivors = {camera: worker for camera, worker in table.items() if worker != "dying"}
    assert balance(table, cameras, living).items() >= survivors.items()


@seeded
@given(st.integers(0, 120), st.binary(max_size=8))
def test_a_damaged_entry_is_either_read_and_routed_or_given_a_reason(at, junk):
    packed = pack(ENVELOPE)
    assert open_entry([b"envelope", packed]) == ENVELOPE

    opened = open_entry([b"envelope", packed[:at] + junk + packed[at + len(junk) :]])

    assert opened.startswith("malformed: ") if isinstance(opened, str) else route(opened) in STAGES


def test_a_clusters_shards_fall_evenly_on_its_masters_whatever_a_camera_is_called():
    shards = Layout(Keys("facestream"), 64, clustered=True).shards

    assert Counter(key_slot(shard.key.encode()) * 3 // 16384 for shard in shards) == {0: 4, 1: 4, 2: 4}
    assert all(
        key_slot(shard.pixels("{a}:1").encode()) == key_slot(shard.feed_records.encode()) for shard in shards
    )


def test_replicas_are_read_as_people_type_them():
    assert parse_replicas(["scan=2, verify = 3,", "feed=0"]) == {"scan": 2, "verify": 3, "feed": 0}
    for wrong in "scan", "scan=-1", "scan=²", "scan=1000", "=2":
        with pytest.raises(SettingError):
            parse_replicas([wrong])
