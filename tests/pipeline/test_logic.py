"""Properties of ordering, sharing, allowances and message parsing."""

import itertools
from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from redis.crc import key_slot

from facestream.cli.options import parse_replicas
from facestream.errors import SettingError
from facestream.runtime.feed.allowance import LIVE_WINDOW, Allowance, Flight
from facestream.runtime.feed.pace import Pace
from facestream.stages.messages import Frame
from facestream.stages.order import Gap, Order
from facestream.transport.connection.keys import MESSAGE_VERSION, Keys, Layout
from facestream.transport.control.leases import balance
from facestream.transport.control.records import pack
from facestream.transport.queues.parcels import Ticket, open_entry

seeded = settings(derandomize=True, deadline=None, max_examples=150)
workers = st.sets(st.sampled_from("abcdefghij"), min_size=1)

TICKET = Ticket(MESSAGE_VERSION, "door", 3, "profile", "pixels", 1.5, 1.0)
FRAME = Frame("door", 1, 3, "door.mp4", 3, 0.12, 1.5, False, (640, 360), (320, 180))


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
@given(st.lists(st.floats(0, 3)), st.integers(1, 100), st.integers(0, 500))
def test_an_allowance_keeps_to_its_window_and_its_bytes_but_never_starves(lags, size, budget):
    allowance, sequence = Allowance(live=True, max_age_seconds=1), 0
    for lag in lags:
        while allowance.has_room(budget):
            allowance.add(Flight(sequence, "", size, None))
            sequence += 1
        assert 1 <= len(allowance.flights) <= min(LIVE_WINDOW, max(1, budget // size))
        allowance.settle(allowance.flights[0].sequence + 1, lag)


@seeded
@given(st.sampled_from([1, 3, 5]), st.integers(0, 60), st.binary(max_size=8))
def test_a_damaged_entry_is_either_read_or_given_a_reason(field, at, junk):
    fields = [b"ticket", pack(TICKET), b"body", pack(FRAME), b"at", b"1.5"]
    assert open_entry(fields) == (TICKET, FRAME, 1.5, "")

    fields[field] = fields[field][:at] + junk + fields[field][at + len(junk) :]
    opened = open_entry(fields)

    assert bool(opened.fault) != bool(opened.ticket and opened.body)
    assert field == 1 or opened.ticket == TICKET


def test_a_clusters_shards_fall_evenly_on_its_masters_whatever_a_camera_is_called():
    shards = Layout(Keys("facestream"), 64, clustered=True).shards

    assert Counter(key_slot(shard.key.encode()) * 3 // 16384 for shard in shards) == {0: 4, 1: 4, 2: 4}
    assert all(key_slot(shard.pixels("{a}:1").encode()) == key_slot(shard.gates.encode()) for shard in shards)


def test_replicas_are_read_as_people_type_them():
    assert parse_replicas(["scan=2, verify = 3,", "feed=0"]) == {"scan": 2, "verify": 3, "feed": 0}
    for wrong in "scan", "scan=-1", "scan=²", "scan=1000", "=2":
        with pytest.raises(SettingError):
            parse_replicas([wrong])


def test_the_pace_ignores_a_hiccup_follows_lasting_slowness_and_lets_go():
    pace, drops = Pace(), itertools.count()

    def after(updates, lags, dropping=True):
        for _ in range(updates):
            for lag in lags:
                pace.note(lag)
            pace.update(1, next(drops) if dropping else 0)
        return pace.seconds

    assert after(9, [0.4], dropping=False) == 0
    assert after(3, [0.01]) == after(2, [0.9]) == after(3, [0.01]) == 0
    assert 0.4 < after(30, [0.05] * 5 + [0.4] * 5) < 0.5
    assert after(15, []) == 0


@pytest.mark.parametrize(("lag", "gather"), [(0.004, 0.003), (0.02, 0.015), (0.9, 0.025)])
def test_commits_are_spaced_by_a_part_of_the_round_trip_up_to_a_limit(lag, gather):
    pace = Pace()
    for _ in range(30):
        pace.note(lag)
        pace.update(1, 0)
    assert pace.gather_seconds == pytest.approx(gather, rel=0.01)


def test_a_frames_wait_in_feed_is_not_the_pipelines_slowness():
    allowance = Allowance(live=True, max_age_seconds=1)
    allowance.add(Flight(0, "", 1, None, waited_seconds=0.3))
    allowance.settle(1, age_seconds=0.31)
    assert allowance.lag_seconds == pytest.approx(0.01)
