"""A webhook's receiver that will not take some entries, or any."""

import json

import pytest

from facestream.config import WebhookSink
from facestream.runtime.sink import delivery
from facestream.runtime.sink.delivery import Delivery
from facestream.sinks.outlet import DeliveryError
from tests.support.receivers import webhook_receiver


class Hook:
    """Events are numbered, and `answer` gives the receiver's status for each number."""

    def __init__(self, link, receiver):
        self._link, self.receiver = link, receiver
        self.answer = lambda number: 200
        self.restart()

    def restart(self):
        sink = WebhookSink(type="webhook", url=f"http://{self.receiver.address}/hunter2", cameras=("door",))
        self.delivery = Delivery(self._link, "alerts", sink)

    def send(self, *numbers, camera="door"):
        for number in numbers:
            self._link.client.xadd(self._link.keys.events, {"camera": camera, "json": str(number)})
        for _ in range(20):
            self.delivery.step(0)

    def letters(self):
        return [json.loads(fields[b"json"]) for _, fields in self._link.client.xrange(self._link.keys.dead)]


@pytest.fixture
def hook(link):
    with webhook_receiver(status=lambda: hook.answer(int(receiver.requests[-1].body))) as receiver:
        yield (hook := Hook(link, receiver))


@pytest.mark.parametrize("status", [400, 409, 413, 422])
def test_refused_events_become_dead_letters_and_later_ones_flow(hook, status, caplog):
    hook.answer = lambda number: status if number in (2, 3, 6) else 200
    hook.send(1, 2, 3)
    hook.send(9, camera="yard")
    hook.send(4, 5, 6, 7)
    assert hook.receiver.taken == [1, 4, 5, 7]
    assert hook.delivery.done()
    letters = hook.letters()
    assert [(each["sink"], each["camera"], each["body"]) for each in letters] == [
        ("alerts", "door", body) for body in "236"
    ]
    assert letters[0]["reason"] == f"refused: http://{hook.receiver.address}: answered {status}"
    assert all(f"set {each['stream_id']} aside" in caplog.text for each in letters)


def test_a_receiver_that_answers_a_wrong_secret_with_400_loses_nothing(hook, monkeypatch):
    hook.answer = lambda number: 400
    hook.send(1, 2, 3)
    asked = len(hook.receiver.requests)
    hook.send()
    assert len(hook.receiver.requests) == asked, "it waits for the next event, or for the time to retry"
    hook.restart()
    monkeypatch.setattr(delivery, "MAX_RETRY_SECONDS", 0)
    hook.send()
    hook.answer = lambda number: 200
    hook.send()
    assert (hook.receiver.taken, hook.letters()) == ([1, 2, 3], [])


def test_a_receiver_that_is_mended_between_two_requests_gets_everything_once(hook):
    hook.answer = lambda number: 200 if number == 3 or hook.receiver.taken else 400
    hook.send(1, 2, 3, 4)
    assert (hook.receiver.taken, hook.letters()) == ([3, 1, 2, 4], [])


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500])
def test_no_event_overtakes_one_that_met_a_wrong_login_address_or_fault(hook, status):
    hook.answer = lambda number: status if number == 1 else 200
    for numbers in (1, 2), (), ():
        with pytest.raises(DeliveryError, match=f"answered {status}"):
            hook.send(*numbers)
    hook.answer = lambda number: 200
    hook.send()
    assert (hook.receiver.taken, hook.letters()) == ([1, 2], [])
