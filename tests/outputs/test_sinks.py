import base64
import json
import signal
import ssl
import subprocess
import threading

import pytest

from facestream.config import JsonlSink, WebhookSink
from facestream.runtime.sink.delivery import Delivery
from facestream.sinks.jsonl import JsonlFile
from facestream.sinks.outlet import DeliveryError
from facestream.sinks.webhook import Webhook
from tests.support.cameras import http_server, reply
from tests.support.needs import program
from tests.support.receivers import Mosquitto, webhook_receiver
from tests.support.servers import free_port
from tests.support.waiting import until


@pytest.fixture
def emit(link):
    def emit(*ids, camera="door", kind="face_entered", stream=link.keys.events, entry_id="*"):
        for event_id in ids:
            line = json.dumps({"id": event_id, "type": kind, "camera": camera})
            link.client.xadd(stream, {"camera": camera, "json": line}, entry_id)

    return emit


@pytest.fixture
def sink_worker(facestream, redis_url, tmp_path):
    def start(env=None, **sinks):
        (tmp_path / "pipeline.yaml").write_text(json.dumps({"sinks": sinks}))
        return facestream(
            "worker", "sink", "--config", tmp_path / "pipeline.yaml", "--redis", redis_url, env=env or {}
        )

    return start


def ids_in(path):
    return [json.loads(line)["id"] for line in path.read_text().splitlines()] if path.exists() else []


def test_a_webhook_is_signed_and_retried_in_order_until_it_is_taken(sink_worker, emit):
    statuses = iter([200, 500, 302, 404])
    with webhook_receiver("sé#cret", lambda: next(statuses, 200)) as receiver:
        url = f"http://me:p@ss@{receiver.address}/hook é?key=hunter2"
        worker = sink_worker({"KEY": "sé#cret"}, alerts={"type": "webhook", "url": url, "secret": "${KEY}"})
        emit(1, 2, 3)
        until(lambda: len(receiver.taken) == 3)
    assert [json.loads(request.body)["id"] for request in receiver.requests] == [1, 2, 2, 2, 2, 3]
    assert {request.path for request in receiver.requests} == {"/hook%20%C3%A9?key=hunter2"}
    assert base64.b64decode(receiver.requests[0].headers["Authorization"].split()[1]) == b"me:p@ss"
    assert "answered 500" in worker.stderr
    assert "hunter2" not in worker.stderr


def test_a_stuck_sink_delays_no_other_and_a_killed_worker_loses_nothing(sink_worker, emit, tmp_path):
    release = threading.Event()
    with webhook_receiver(status=lambda: 200 if release.wait(60) else 500) as receiver:
        sinks = {
            "stuck": {"type": "webhook", "url": f"http://{receiver.address}"},
            "log": {"type": "jsonl", "path": "log/events.jsonl"},
        }
        worker = sink_worker(**sinks)
        emit(1, 2, 3)
        until(lambda: receiver.requests and ids_in(tmp_path / "log/events.jsonl") == [1, 2, 3])
        worker.signal(signal.SIGKILL)
        worker.wait(30)
        release.set()
        emit(4)
        sink_worker(**sinks)
        until(lambda: len(receiver.taken) == 5 and 4 in ids_in(tmp_path / "log/events.jsonl"))
    assert [event["id"] for event in receiver.taken] == [1, 1, 2, 3, 4]


def test_mqtt_carries_events_and_availability_through_a_restart_of_the_broker(sink_worker, emit, tmp_path):
    with Mosquitto(tmp_path, "a/b#c") as broker:
        with broker.subscription() as messages:
            worker = sink_worker(home={"type": "mqtt", "url": f"mqtt://home:a/b#c@127.0.0.1:{broker.port}"})
            emit(1, camera="Café/#+", kind="camera_up")
            until(lambda: len(messages) == 3)
        assert [(topic, text[:8]) for topic, text in messages] == [
            ("facestream/availability", "online"),
            ("facestream/events/Café%2F%23%2B", '{"id": 1'),
            ("facestream/availability/Café%2F%23%2B", "online"),
        ]
        broker.kill()
        emit(2)
        until(lambda: "retrying" in worker.stderr)
        worker.signal(signal.SIGSTOP)
        broker.start()
        with broker.subscription() as messages:
            worker.signal(signal.SIGCONT)
            until(lambda: "facestream/events/door" in dict(messages))
            assert dict(messages)["facestream/availability/Café%2F%23%2B"] == "online"
            worker.signal(signal.SIGKILL)
            until(lambda: dict(messages)["facestream/availability"] == "offline")


def test_a_wrong_mqtt_password_is_named_and_not_shown(sink_worker, tmp_path):
    with Mosquitto(tmp_path, "right") as broker:
        worker = sink_worker(home={"type": "mqtt", "url": f"mqtt://home:hunter2@127.0.0.1:{broker.port}"})
        until(lambda: "Not authorized" in worker.stderr)
    assert "hunter2" not in worker.stderr


def test_a_new_sink_replays_no_history_and_takes_only_its_stream_and_cameras(link, emit, tmp_path):
    emit(0, stream=link.keys.results, entry_id="1-0")
    emit(1, 2, stream=link.keys.results)
    emit(3, stream=link.keys.results, camera="yard")
    emit(4)
    sink = JsonlSink(type="jsonl", path=tmp_path / "out", send="results", cameras=("door",))
    delivery = Delivery(link, "log", sink)
    assert not delivery.done()
    delivery.step(0)
    assert ids_in(sink.path) == [1, 2]
    assert delivery.done()


def test_a_webhook_for_one_camera_skips_none_of_its_events(link, emit):
    for number in range(6):
        emit(number, camera="yard" if number % 3 == 1 else "door")
    with webhook_receiver() as receiver:
        delivery = Delivery(
            link, "a", WebhookSink(type="webhook", url=f"http://{receiver.address}", cameras=("door",))
        )
        while not delivery.done():
            delivery.step(0)
    assert [event["id"] for event in receiver.taken] == [0, 2, 3, 5]


def test_a_sink_that_retention_has_overtaken_says_so(link, emit, tmp_path, caplog):
    delivery = Delivery(link, "log", JsonlSink(type="jsonl", path=tmp_path / "out"))
    for number in (1, 2):
        emit(number)
        delivery.step(0)
    assert not caplog.records
    emit(3, 4)
    link.client.xtrim(link.keys.events, 1, approximate=False)
    delivery.step(0)
    assert ids_in(tmp_path / "out") == [1, 2, 4]
    assert "may have missed some" in caplog.text


def test_a_line_cut_by_a_crash_does_not_spoil_the_next(tmp_path):
    (path := tmp_path / "out").write_bytes(b'{"id": 1}\n{"id"')
    JsonlFile(path).deliver([("door", b'{"id": 2}')])
    assert path.read_bytes().splitlines() == [b'{"id": 1}', b'{"id"', b'{"id": 2}']


def test_a_kept_connection_is_reused_and_its_closing_is_no_failure():
    ports = []

    def respond(request):
        request.rfile.read(2)
        ports.append(request.client_address[1])
        request.protocol_version = "HTTP/1.1"
        reply(request, b"ok")
        request.close_connection = len(ports) == 2

    with http_server(respond) as address:
        webhook = Webhook(WebhookSink(type="webhook", url=f"http://{address}"))
        webhook.deliver([("door", b"{}")] * 3)
        webhook.close()
    assert ports[0] == ports[1] != ports[2]


def test_an_https_webhook_must_have_a_trusted_certificate(tmp_path, monkeypatch):
    def respond(request):
        bodies.append(request.rfile.read(2))
        reply(request)

    bodies, pem = [], tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", pem, "-out", pem], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with http_server(respond, tls) as address:
        webhook = Webhook(WebhookSink(type="webhook", url=f"https://{address}"))
        with pytest.raises(DeliveryError, match="certificate verify failed"):
            webhook.deliver([("door", b"{}")])
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        webhook.deliver([("door", b"{}")])
        webhook.close()
    assert bodies == [b"{}"]


def test_an_unreachable_webhook_is_named_without_its_path():
    origin = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(DeliveryError, match=f"^{origin}: Connection refused$"):
        Webhook(WebhookSink(type="webhook", url=f"{origin}/hunter2")).deliver([("door", b"{}")])
