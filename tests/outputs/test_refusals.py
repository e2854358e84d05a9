"""A webhook's receiver that will not take some entries, or any."""

import contextlib
import json
import time
from email.utils import formatdate

import pytest

from facestream.config import WebhookSink
from facestream.sinks.outlet import DeliveryError, RefusalError
from facestream.sinks.webhook import Webhook
from facestream.transport.streams import public
from tests.support.cameras import http_server, reply
from tests.support.receivers import webhook_receiver
from tests.support.sinks import SinkWorker, emit


class Hook:
    """Entries are numbered, and `answer` gives the receiver's status for each number."""

    def __init__(self, worker, receiver, stream):
        self.worker, self.receiver, self._stream = worker, receiver, stream
        self.answer = lambda number: 200

    @property
    def taken(self):
        return [line["id"] for line in self.receiver.taken]

    def send(self, *numbers, camera="door", retries=5):
        emit(self.worker.link, *({"id": number, "camera": camera} for number in numbers), stream=self._stream)
        for _ in range(retries):
            with contextlib.suppress(RefusalError):
                self.worker.step()

    def letters(self):
        link = self.worker.link
        return [json.loads(entry.json) for entry in public.after(link, link.keys.dead, "0")]


@pytest.fixture(params=["events", "results"])
def hook(request, empty_link):
    with webhook_receiver(
        status=lambda: hook.answer(json.loads(receiver.requests[-1].body)["id"])
    ) as receiver:
        sink = {"type": "webhook", "url": f"http://{receiver.address}/hunter2", "cameras": ["door"]}
        sinks = {"alerts": sink | {"send": request.param}}
        with SinkWorker(empty_link, sinks=sinks, history={"enabled": False}) as worker:
            yield (hook := Hook(worker, receiver, empty_link.keys.named(request.param)))


@pytest.mark.parametrize("status", [400, 409, 413, 422])
def test_refused_entries_become_dead_letters_and_later_ones_flow(hook, status, caplog):
    hook.answer = lambda number: status if number in (2, 3, 6) else 200
    hook.send(1, 2, 3)
    hook.send(9, camera="yard")
    hook.send(4, 5, 6, 7)
    assert hook.taken == [1, 4, 5, 7]
    assert hook.worker.is_drained()
    letters = hook.letters()
    assert [(each["sink"], each["camera"], json.loads(each["body"])["id"]) for each in letters] == [
        ("alerts", "door", number) for number in (2, 3, 6)
    ]
    assert letters[0]["reason"] == f"refused: http://{hook.receiver.address}: answered {status}"
    assert all(f"set {each['stream_id']} aside" in caplog.text for each in letters)


def test_a_receiver_that_refuses_everything_is_backed_off_from_and_loses_nothing(hook):
    hook.answer = lambda number: 400
    hook.send(*range(100), retries=0)
    requests = []
    for _ in range(7):
        with pytest.raises(RefusalError):  # after which the worker waits, twice as long each time
            hook.worker.step()
        requests.append(len(hook.receiver.requests) - sum(requests))
    assert requests == [2, 3, 5, 9, 17, 17, 17]
    hook.worker.restart()
    hook.answer = lambda number: 200
    hook.send()
    assert (hook.taken, hook.letters()) == (list(range(100)), [])


def test_a_receiver_that_is_mended_between_two_requests_gets_everything_once(hook):
    hook.answer = lambda number: 200 if number == 3 or hook.taken else 400
    hook.send(1, 2, 3, 4)
    assert (hook.taken, hook.letters()) == ([3, 1, 2, 4], [])


def test_no_entry_overtakes_one_that_met_a_wrong_login_address_or_fault(hook):
    hook.send(1, 2, retries=0)
    for status in 401, 403, 404, 429, 500:
        hook.answer = lambda number, status=status: status if number == 1 else 200
        with pytest.raises(DeliveryError, match=f"answered {status}"):
            hook.send()
    hook.answer = lambda number: 200
    hook.send()
    assert (hook.taken, hook.letters()) == ([1, 2], [])


def test_retry_after_is_read_as_seconds_or_a_date_and_nonsense_is_ignored():
    def respond(request):
        request.rfile.read(2)
        reply(request, status=429, **{"Retry-After": header})

    in_two_minutes = formatdate(time.time() + 120, usegmt=True)
    waits = {"7": 7, in_two_minutes: pytest.approx(90, abs=30), "86400": 3600}
    with http_server(respond) as address:
        for header, wait in (waits | dict.fromkeys(["", "soon", "-3", "nan", formatdate(0)], 0)).items():
            with pytest.raises(DeliveryError) as failure:
                Webhook(WebhookSink(type="webhook", url=f"http://{address}")).deliver([("door", b"{}")])
            assert failure.value.wait_seconds == wait, header
