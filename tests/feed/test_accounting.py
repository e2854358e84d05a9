"""Whatever befalls a camera's feeders and their commits, its counts add up and its time moves on."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from facestream.runtime.feed.captures import Break
from facestream.runtime.feed.window import Window
from facestream.sources import Skipped
from facestream.stages.messages import Dropped, Ended
from facestream.transport.control.records import ArbitrateRecord, FeedRecord, unpack_feed_record
from tests.feed.bench import capture, open_feed


class Feeder:
    def __init__(self, name, stored, arbitrated, now):
        self.window = Window()
        self.feed = open_feed(stored, self.window, name, now, arbitrated)
        self.source_time = 0.0
        self.given = 0  # frames that its source has produced
        self.inherited = self.feed.record.received


class Accounting(RuleBasedStateMachine):
    """One camera, fed by a feeder and perhaps by one that has been replaced and does not know it."""

    def __init__(self):
        super().__init__()
        self.now, self.stored, self.messages = 1000.0, None, []
        self.arbitrated = ArbitrateRecord()
        self.feeders, self.started = [], 0
        self.take_over()

    @rule()
    def take_over(self):
        self.started += 1
        self.feeders = [*self.feeders[-1:], Feeder(str(self.started), self.stored, self.arbitrated, self.now)]

    @rule(seconds=st.sampled_from([0.001, 0.1, 0.7, 10]))
    def wait(self, seconds):
        self.now += seconds

    @precondition(lambda self: self.feeders)
    @rule(
        which=st.integers(0, 1),
        frames=st.integers(1, 9),
        step=st.sampled_from([0.001, 0.1, 3]),
        kind=st.sampled_from(["live", "live", "lossless", "unreadable", "skipped", "break"]),
    )
    def receive(self, which, frames, step, kind):
        feeder = self.feeders[-1 - which % len(self.feeders)]
        if kind == "break":
            return feeder.feed.put([Break("down", "no answer")])
        feeder.given += frames
        for _ in range(frames):
            feeder.source_time += step
            item = capture(feeder.feed, feeder.source_time, self.now, lossless=kind == "lossless")
            item.fault = ("unreadable", "no picture") if kind == "unreadable" else None
            feeder.feed.put([Skipped(1) if kind == "skipped" else item])

    @precondition(lambda self: self.feeders)
    @rule(which=st.integers(0, 1), fate=st.sampled_from(["answered", "answered", "lost", "answer lost"]))
    def tick(self, which, fate):
        feeder = self.feeders[-1 - which % len(self.feeders)]
        feed, window = feeder.feed, feeder.window
        self.now += 0.001
        window.share({feed: None}, self.now, lambda _: True)
        feed.drop_late(window.too_late(self.now, queued=True))
        feed.send_breaks(self.now)
        if (batch := feed.seal(self.now)) and fate != "lost" and self.stored == batch.expected:
            self.stored = batch.record
            self.messages += [envelope for envelope, _ in batch.messages]
        if fate == "answered":
            if batch and not feed.confirm(self.stored):
                return self.feeders.remove(feeder)
            feed.observe(self.arbitrated)
            window.review(self.now)

    @rule(frames=st.integers(1, 20))
    def arbitrate(self, frames):
        self.arbitrated = ArbitrateRecord(settled=min(self.arbitrated.settled + frames, self.record.next))

    @property
    def record(self):
        return unpack_feed_record(self.stored) if self.stored else FeedRecord()

    @property
    def frames(self):
        return [envelope.frame for envelope in self.messages if not isinstance(envelope.body, Ended)]

    @invariant()
    def each_number_is_given_once_and_in_order(self):
        assert [frame.number for frame in self.frames] == list(range(self.record.next))

    @invariant()
    def a_feeder_holds_numbers_or_drops_each_frame_that_it_gets(self):
        for feeder in self.feeders:
            waiting = sum(not isinstance(item, Break) for item in feeder.feed.buffer)
            assert feeder.feed.record.received - feeder.inherited + waiting == feeder.given

    @invariant()
    def received_is_finished_plus_dropped_and_a_jump_in_frame_is_a_drop(self):
        outcomes = Counter(isinstance(each.body, Dropped) for each in self.messages if each.frame)
        dropped_in_feed = sum(self.record.dropped.values())
        assert self.record.received == outcomes[False] + outcomes[True] + dropped_in_feed
        skipped = [frame.index - frame.number for frame in self.frames]
        assert skipped == sorted(skipped)
        assert max(skipped, default=0) <= dropped_in_feed

    @invariant()
    def time_advances_within_an_epoch_and_one_end_lies_between_epochs(self):
        last, ends = None, 0
        for envelope in self.messages:
            if isinstance(envelope.body, Ended):
                ends += 1
                assert (envelope.body.count, envelope.body.never_up) == (ends, last is None)
                last = None
            else:
                assert last is None or (
                    envelope.frame.epoch == last.epoch and envelope.frame.time > last.time
                )
                last = envelope.frame
        assert ends == self.record.ends
        epochs = [frame.epoch for frame in self.frames]
        assert epochs == sorted(epochs)


Accounting.TestCase.settings = settings(
    derandomize=True, deadline=None, max_examples=60, stateful_step_count=40
)
TestAccounting = Accounting.TestCase
