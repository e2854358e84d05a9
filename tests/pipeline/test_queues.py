"""The guards that let only one of two workers commit, on a real server."""

import random

import pytest
from redis.exceptions import OutOfMemoryError

from facestream.stages.messages import Ended
from facestream.transport.connection.reader import Bell
from facestream.transport.control.members import find_layout
from facestream.transport.queues.feeding import Batch, exchange
from facestream.transport.queues.group_queue import GroupQueue
from facestream.transport.queues.outbox import relay
from facestream.transport.queues.partition_queue import PartitionQueue
from facestream.transport.queues.routing import Envelope
from facestream.transport.queues.transaction import Transaction, commit
from facestream.transport.streams import inboxes
from tests.support.waiting import until


def finish(queue, entry, mark):
    transaction = queue.transaction(entry)
    transaction.do("RPUSH", f"{transaction.shard.key}:done", mark)
    queue.commit()


def done(link, shard):
    return link.call(shard.key, "LRANGE", f"{shard.key}:done", 0, -1)


def test_an_entry_reclaimed_from_a_paused_worker_is_passed_on_once(link):
    layout = find_layout(link)
    shard = layout.shard(0)
    paused, other = (GroupQueue(link, layout, "scan", name, Bell()) for name in ("paused", "other"))
    link.call(shard.key, "XADD", shard.stream("scan", 0), "*", "a", 1)
    (held,) = until(lambda: paused.take(8, 0.1))

    other.tend({"paused", "other"})
    assert not other.take(8, 0.3)
    (claimed,) = until(lambda: other.tend({"other"}) or other.take(8, 0.1))
    finish(other, claimed, "other")
    finish(paused, held, "paused")

    assert (claimed.id, claimed.attempts) == (held.id, 1)
    assert done(link, shard) == [b"other"]


def test_of_two_holders_of_a_partition_the_slower_commits_nothing_and_reloads(link):
    layout, loaded = find_layout(link), []
    shard = layout.shard(0)
    quick, slow = (
        PartitionQueue(link, layout, "arbitrate", name, Bell(), lambda _, state: loaded.append(state))
        for name in ("quick", "slow")
    )
    for queue in quick, slow:
        queue.hold({0})
    link.call(shard.key, "XADD", shard.stream("arbitrate", 0), "*", "a", 1)
    (first,), (same,) = (until(lambda queue=queue: queue.take(8, 0.1)) for queue in (quick, slow))

    quick.save(0, "door", b"tracks")
    finish(quick, first, "quick")
    finish(slow, same, "slow")

    assert done(link, shard) == [b"quick"]
    assert not slow.take(8, 0.1)
    assert loaded[-2:] == [None, {"door": b"tracks"}]


def test_a_cameras_record_takes_one_feeders_batch_and_takes_it_once(link):
    layout = find_layout(link)
    message = Envelope("door", 0, "", Ended(1, "stopped"), 0, None), b""
    first, second = (Batch("door", None, record, [message]) for record in (b"first", b"second"))

    answers = [exchange(link, layout, [batch], [], 0, force=False) for batch in (first, first, second)]

    assert [answer.stored for answer in answers] == [{"door": b"first"}] * 3
    stream = layout.shard_of("door").stream("arbitrate", layout.partition("door"))
    assert link.call(stream, "XLEN", stream) == 1


def test_a_full_server_lets_work_finish_and_lets_none_enter(server, link):
    layout = find_layout(link)
    shard, queue = layout.shard(0), GroupQueue(link, layout, "scan", "worker", Bell())
    link.call(shard.key, "XADD", shard.stream("scan", 0), "*", "a", 1)
    (entry,) = until(lambda: queue.take(8, 0.1))
    server.configure("maxmemory", 1)

    finish(queue, entry, "finished")
    with pytest.raises(OutOfMemoryError):
        exchange(link, layout, [Batch("door", None, b"record")], [], 0, force=False)

    assert done(link, shard) == [b"finished"]


def test_an_outbox_is_copied_once_although_its_relay_dies_before_emptying_it(link):
    shard = find_layout(link).shard(0)
    fields = "to", link.keys.results, "kept", 100, "camera", "door", "json"
    for last in 2, 3:
        link.call(shard.key, "DEL", shard.outbox)
        transaction = Transaction(shard)
        for number in range(1, last + 1):
            transaction.do("XADD", shard.outbox, f"{number}-0", *fields, number)
        commit(link, [transaction])
        relay(link, shard)

    entries = link.call(link.keys.results, "XRANGE", link.keys.results, "-", "+")
    assert [fields[-1] for _, fields in entries] == [b"1", b"2", b"3"]


def test_every_entry_of_an_inbox_is_either_read_or_counted_as_trimmed(link):
    chance, inbox = random.Random(0), inboxes.Inbox(link, "door", b"0-0", 0)
    added = read = trimmed = 0
    reply = None  # one that has been sent to the feeder, and that it has not yet looked at
    for action in [*chance.choices(["add", "ask", "look", "audit"], k=600), *["ask", "look", "audit"] * 3]:
        if action == "add":
            for _ in range(chance.randrange(12)):
                link.call(inbox.key, "XADD", inbox.key, "MAXLEN", 8, "*", "image", "")
                added += 1
        elif action == "ask":
            reply = reply or link.call(inbox.key, "XREAD", "COUNT", 16, "STREAMS", inbox.key, inbox.cursor)
        elif action == "look":
            (postings, correction), reply = inbox.receive(reply), None
            read, trimmed = read + len(postings), trimmed + correction
            assert correction >= 0
        else:
            trimmed += inboxes.audit(link, [(inbox, inbox.cursor, True)])[0]

    assert read + trimmed == added
    assert min(read, trimmed) > 100
