"""MQTT through a real broker: events, retained counts, availability and Home Assistant's discovery."""

import contextlib
import json
import signal
import time

import pytest

from facestream.sinks.outlet import DeliveryError
from tests.support.history import event, visit
from tests.support.receivers import Mosquitto, self_signed
from tests.support.sinks import SinkWorker, emit, lose_data
from tests.support.waiting import until

TILL = {"zones": {"till": [[0, 0], [1, 0], [1, 1]]}}


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path, "a/b#c", self_signed(tmp_path)) as started:
        started.url = f"mqtt://home:a/b#c@127.0.0.1:{started.port}"
        yield started


@pytest.fixture
def worker(empty_link, broker, tmp_path):
    def make(cameras=None, **sink):
        sinks = {"home": {"type": "mqtt", "url": broker.url} | sink}
        return SinkWorker(empty_link, cameras=cameras or {}, sinks=sinks, history={"path": tmp_path / "file"})

    return make


def comes_to_retain(broker, worker, expected, under="facestream/"):
    def retained():
        worker.step()
        return {t.removeprefix(under): text for t, text in broker.retained().items() if t.startswith(under)}

    with contextlib.suppress(AssertionError):
        until(lambda: retained() == expected)
    assert retained() == expected


def test_when_two_enter_a_zone_and_one_leaves_its_count_is_1_and_stays_right(worker, broker, empty_link):
    def expected(count, door):
        states = {"count/door": count, "count/door/till": count, "availability/door": door}
        return states | {"availability": "online"}

    now = time.time()
    (first, second) = ([*visit(now, 2, track=n), *visit(now, 1, track=n, zone="till")] for n in (1, 2))
    with worker({"door": TILL}, types=["camera_down"]) as running:
        comes_to_retain(broker, running, expected("0", "offline"))
        emit(empty_link, event("camera_up", now), *first[::2], *second[::2])
        comes_to_retain(broker, running, expected("2", "online"))
        emit(empty_link, first[3], first[1])
        comes_to_retain(broker, running, expected("1", "online"))
    assert broker.retained()["facestream/availability"] == "offline"
    broker.kill()
    broker.start()
    with worker({"door": TILL}) as running:
        comes_to_retain(broker, running, expected("1", "online"))
    lose_data(empty_link)  # and now the camera is dead from the start
    with worker({"door": TILL}) as running:
        comes_to_retain(broker, running, expected("0", "offline"))


def test_a_will_that_arrives_after_the_new_connections_online_does_not_stay(worker, broker):
    with worker() as running:
        comes_to_retain(broker, running, {"availability": "online"})
        with broker.subscription() as messages:
            broker.publish("facestream/availability", "offline", retain=True)
            until(lambda: running.step() or [text for _, text in messages] == ["online", "offline", "online"])


def test_what_a_replay_under_a_live_cameras_name_leaves_is_mended(worker, broker, empty_link):
    live = {"availability": "online", "availability/door": "online", "count/door": "1"}
    with worker({"door": {}}) as running:
        emit(empty_link, event("camera_up", time.time()), event("face_entered", time.time(), track=1))
        comes_to_retain(broker, running, live)
        broker.publish("facestream/count/door", "0", retain=True)
        broker.publish("facestream/availability/door", "offline", retain=True)
        comes_to_retain(broker, running, live)


def test_discovery_makes_each_camera_a_device_and_removes_what_is_no_longer_configured(worker, broker):
    def entities():
        running.step()
        configs = [json.loads(text) for topic, text in broker.retained().items() if topic.endswith("/config")]
        return {(each["device"]["name"], each["name"]): each for each in configs if "device" in each}

    broker.publish("homeassistant/sensor/other/lamp/config", "{}", retain=True)
    door = {("door", name) for name in ("Connection", "Occupancy", "Faces")}
    with worker({"door": TILL, "Café/#+": {}}, home_assistant=True) as running:
        found, retained = entities(), broker.retained()
    assert found.keys() == door | {("door", "till occupancy"), ("door", "till faces")} | {
        ("Café/#+", name) for _, name in door
    }
    assert len({each["unique_id"] for each in found.values()}) == len(found)
    assert found["Café/#+", "Faces"]["state_topic"] == "facestream/count/Café%2F%23%2B"
    assert all(each["state_topic"] in retained for each in found.values())
    with worker({"door": {}}, home_assistant=True) as running:
        until(lambda: entities().keys() == door)
        left = {"availability": "online", "availability/door": "offline", "count/door": "0"}
        comes_to_retain(broker, running, left)
    with worker({}, home_assistant=True) as running:  # as in a run of a source from the command line
        comes_to_retain(broker, running, {"availability": "online"})
        assert entities().keys() == door
    with worker({"door": {}}) as running:
        comes_to_retain(broker, running, {"sensor/other/lamp/config": "{}"}, "homeassistant/")


def test_a_broker_with_a_private_authority_is_trusted_only_through_ca_file(worker, broker, tmp_path):
    url = f"mqtts://home:a/b#c@127.0.0.1:{broker.tls_port}"
    with worker(url=url) as running, pytest.raises(DeliveryError, match=r"not trusted \(see ca_file\)"):
        running.step()
    with worker(url=url, ca_file=tmp_path / "key.pem") as running:
        comes_to_retain(broker, running, {"availability": "online"})


def test_a_wrong_password_is_named_and_not_shown(worker, broker):
    url = f"mqtt://home:hunter2@127.0.0.1:{broker.port}"
    with worker(url=url) as running, pytest.raises(DeliveryError, match="Not authorized") as failure:
        running.step()
    assert "hunter2" not in str(failure.value)


def test_a_worker_carries_events_through_a_restart_of_the_broker_and_leaves_a_will(
    facestream, link, redis_url, broker
):
    (facestream.folder / "a.yaml").write_text(
        json.dumps({"sinks": {"a": {"type": "mqtt", "url": broker.url}}})
    )
    up, (entered, _) = event("camera_up", time.time(), "a/b"), visit(time.time(), 1, "a/b")
    with broker.subscription() as messages:
        worker = facestream("worker", "sink", "--config", "a.yaml", "--redis", redis_url)
        emit(link, up)
        until(lambda: dict(messages).get("facestream/events/a%2Fb") == json.dumps(up))
    broker.kill()
    emit(link, entered)
    until(lambda: "retrying" in worker.stderr)
    worker.signal(signal.SIGSTOP)
    broker.start()
    with broker.subscription() as messages:
        worker.signal(signal.SIGCONT)
        until(lambda: dict(messages).get("facestream/events/a%2Fb") == json.dumps(entered))
        assert dict(messages)["facestream/availability/a%2Fb"] == "online"
        assert dict(messages)["facestream/count/a%2Fb"] == "1"
        worker.signal(signal.SIGKILL)
        until(lambda: dict(messages)["facestream/availability"] == "offline")
