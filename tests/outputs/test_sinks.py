import base64
import json
import signal
import ssl
import threading
import time
from contextlib import closing

import pytest

from facestream.config import WebhookSink, load
from facestream.errors import SettingError
from facestream.sinks.jsonl import JsonlFile
from facestream.sinks.outlet import DeliveryError
from facestream.sinks.webhook import Webhook
from facestream.transport.control.members import SinkStatus
from facestream.transport.control.status import read_status
from tests.support.cameras import http_server, reply
from tests.support.media import write_video
from tests.support.pipeline import swaying
from tests.support.receivers import self_signed, webhook_receiver
from tests.support.servers import free_port
from tests.support.sinks import SinkWorker
from tests.support.waiting import until


@pytest.fixture
def emit(link):
    def emit(*ids, camera="door", kind="face_entered", stream=link.keys.events, entry_id="*"):
        for event_id in ids:
            line = json.dumps({"id": event_id, "type": kind, "camera": camera})
            link.call(stream, "XADD", stream, entry_id, "camera", camera, "json", line)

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


def test_a_failing_sink_shows_its_lag_and_failures_and_waits_as_long_as_it_is_asked(sink_worker, emit, link):
    def respond(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        asked_at.append(time.monotonic())
        reply(request, status=429 if len(asked_at) == 1 else 200, **{"Retry-After": "3"})

    def sinks():
        return read_status(link).sinks

    asked_at = []
    with http_server(respond) as address:
        sink_worker(alerts={"type": "webhook", "url": f"http://{address}"})
        emit(1)
        (failing,) = until(lambda: [sink for sink in sinks() if sink.error or sink.failures])
        until(lambda: len(asked_at) == 2 and sinks() == [SinkStatus("alerts", 0, 1, "")])
    assert (failing.error, failing.lag_seconds > 0) == (f"http://{address}: answered 429", True)
    assert asked_at[1] - asked_at[0] >= 3


def test_a_new_sink_replays_nothing_old_and_takes_only_its_stream_and_cameras(link, emit, tmp_path, caplog):
    for stream in link.keys.results, link.keys.events:
        emit(0, stream=stream, entry_id="1-0")
    emit(1, 2, stream=link.keys.results)
    emit(3, stream=link.keys.results, camera="yard")
    emit(4)
    sinks = {
        send: {"type": "jsonl", "path": tmp_path / send, "send": send, "cameras": ["door"]}
        for send in ("results", "events")
    }
    with SinkWorker(link, sinks=sinks, history={"enabled": False}) as worker:
        assert not worker.is_drained()
        worker.step()
        assert (ids_in(tmp_path / "results"), ids_in(tmp_path / "events")) == ([1, 2], [4])
        assert worker.is_drained()
        assert not caplog.records
        emit(5, 6, stream=link.keys.results)
        link.call(link.keys.results, "XTRIM", link.keys.results, "MAXLEN", 1)
        worker.step()
    assert ids_in(tmp_path / "results") == [1, 2, 6]
    assert "may have missed some" in caplog.text


@pytest.mark.parametrize(
    ("sink", "complaint"),
    [
        ("type: mqtt, url: 'mqtts://broker.test?cafile=ca.pem'", "takes no path or options"),
        ("type: mqtt, url: 'mqtt://me:hunter2@broker.test/home'", "takes no path or options"),
        ("type: jsonl, path: a, types: [face_enter]", "did you mean 'face_entered'"),
        ("type: jsonl, path: a, zones: [til]", "no camera has the zone 'til'; did you mean 'till'"),
        ("type: jsonl, path: a, send: results, zones: [till]", "`zones` needs `send: events`"),
        ("type: webhook, url: 'https://hook.test', ca_file: absent.pem", "absent.pem does not exist"),
    ],
)
def test_a_sink_that_cannot_mean_what_it_says_is_refused(tmp_path, sink, complaint):
    (path := tmp_path / "pipeline.yaml").write_text(
        "defaults: {zones: {till: [[0, 0], [1, 0], [1, 1]]}}\n" + f"sinks:\n  out: {{{sink}}}\n"
    )
    with pytest.raises(SettingError, match=f"sinks.out.*{complaint}") as refusal:
        load(path, local=True)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.soak
def test_a_run_of_files_that_must_discard_events_does_not_exit_with_0(facestream):
    write_video(facestream.folder / "a.mp4", swaying(40))
    sinks = {"alerts": {"type": "webhook", "url": f"http://127.0.0.1:{free_port()}"}}
    (facestream.folder / "pipeline.yaml").write_text(json.dumps({"cameras": {"a": "a.mp4"}, "sinks": sinks}))
    run = facestream("run")
    assert run.wait() == 1
    assert "facestream: some sinks had not delivered everything" in run.stderr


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


def test_an_https_webhook_needs_a_trusted_certificate_and_uses_no_proxy(tmp_path, monkeypatch):
    def respond(request):
        bodies.append(request.rfile.read(2))
        reply(request)

    def post(**settings):
        with closing(Webhook(WebhookSink(type="webhook", url=f"https://{address}", **settings))) as webhook:
            webhook.deliver([("door", b"{}")])

    bodies, pem = [], self_signed(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    (tmp_path / "notes").write_text("no certificate")
    for name in "http_proxy", "https_proxy", "all_proxy":
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    with http_server(respond, tls) as address:
        with pytest.raises(DeliveryError, match=r"not trusted \(self.signed certificate\); see ca_file"):
            post()
        with pytest.raises(SettingError, match="notes holds no PEM certificate"):
            post(ca_file=tmp_path / "notes")
        post(ca_file=pem)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        post()
    assert bodies == [b"{}"] * 2


def test_an_unreachable_webhook_is_named_without_its_path():
    origin = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(DeliveryError, match=f"^{origin}: Connection refused$"):
        Webhook(WebhookSink(type="webhook", url=f"{origin}/hunter2")).deliver([("door", b"{}")])
