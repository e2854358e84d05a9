import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.errors import SettingError
from facestream.listening import split_address
from facestream.runtime.monitoring import endpoints as endpoints_module
from facestream.runtime.monitoring.endpoints import Endpoints
from facestream.runtime.monitoring.metrics import BUCKETS_SECONDS, Histogram, Metrics, quantile
from facestream.stages.messages import Changes, Event, Face, Frame, Result
from tests.monitoring.scraping import fetch, lint, samples, values

AWKWARD = 'Café "door"\\ {x="y"}'


@pytest.fixture
def metrics():
    return Metrics("arbitrate")


@pytest.fixture
def endpoints(metrics):
    served = Endpoints(metrics)
    yield served
    served.close()


def get(endpoints, path):
    return fetch(f"http://{endpoints.address}{path}")


def count_a_frame(metrics, camera):
    frame = Frame(camera, 1, 0, "source", 0, 0.0, 0.0, True, (200, 100), (100, 50))
    metrics.searched(Changes(frame, b"", (10, 10, 30, 40)))
    result = Result(source="source", camera=camera, frame=0, faces=[Face((0, 0, 9, 9), 0.9, 1)] * 2)
    events = [
        Event(id="1", type="face_entered", camera=camera, at=""),
        Event(id="2", type="zone_entered", camera=camera, at="", zone="desk"),
        Event(id="3", type="zone_left", camera=camera, at="", zone="desk"),
    ]
    metrics.finished(result, events, 0.004)
    metrics.reconnected(camera)
    metrics.damaged(camera, 3)


def test_a_camera_s_counts_come_back_under_its_exact_name_and_pass_promtool(metrics, endpoints):
    count_a_frame(metrics, AWKWARD)
    metrics.networks = {"coarse": [100, 7]}
    text = get(endpoints, "/metrics").text

    assert lint(text) is None
    assert {s.name: s.value for s in samples(text) if s.labels.get("camera") == AWKWARD} == {
        "facestream_camera_pixels_total": 5000,
        "facestream_camera_searched_pixels_total": 600,
        "facestream_camera_faces_total": 2,
        "facestream_camera_face_entries_total": 1,
        "facestream_camera_zone_entries_total": 1,
        "facestream_camera_reconnects_total": 1,
        "facestream_camera_damaged_packets_total": 3,
    }
    assert values(text, "facestream_network_candidates_in_total", network="coarse") == [100]
    assert values(text, "facestream_network_candidates_out_total", network="coarse") == [7]
    assert values(text, "facestream_latency_seconds_sum") == [0.004]


def test_buckets_tell_tenths_of_a_millisecond_apart(metrics, endpoints):
    for seconds in (0.00005, 0.0001, 0.00015, 0.00025, 99):
        metrics.waited(seconds)
    buckets = values(get(endpoints, "/metrics").text, "facestream_queue_wait_seconds_bucket")
    assert (buckets[:3], buckets[-2:]) == ([2, 3, 4], [4, 5])


def test_a_batch_s_time_is_shared_among_its_frames(metrics, endpoints):
    metrics.worked(0.004, frames=16)
    text = get(endpoints, "/metrics").text
    assert values(text, "facestream_processing_seconds_bucket", le="0.0002") == [0]
    assert values(text, "facestream_processing_seconds_bucket", le="0.0003") == [16]
    assert values(text, "facestream_busy_seconds_total") == [0.004]


def test_a_forgotten_camera_leaves_no_series(metrics, endpoints):
    count_a_frame(metrics, "door")
    count_a_frame(metrics, "yard")
    metrics.keep({"yard"})
    assert {s.labels.get("camera") for s in samples(get(endpoints, "/metrics").text)} == {None, "yard"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(0, BUCKETS_SECONDS[-1]), min_size=1), st.sampled_from([0.25, 0.5, 0.75, 1]))
def test_a_quantile_lies_in_the_bucket_of_the_true_one(times, share):
    histogram = Histogram()
    for seconds in times:
        histogram.observe(seconds)
    true = next(t for t in sorted(times) if sum(other <= t for other in times) >= share * len(times))
    lower = max([0, *(bound for bound in BUCKETS_SECONDS if bound < true)])
    upper = min(bound for bound in BUCKETS_SECONDS if bound >= true)
    assert lower <= quantile(histogram.counts, share) <= upper + 1e-12


def test_no_observations_have_no_quantile():
    assert quantile(Histogram().counts, 0.5) is None


def test_readiness_follows_the_worker_and_health_follows_its_loop(endpoints, monkeypatch):
    def probes():
        return get(endpoints, "/healthz").status, get(endpoints, "/readyz").status

    assert probes() == (200, 503)
    endpoints.ready = True
    assert probes() == (200, 200)
    monkeypatch.setattr(endpoints_module, "STALLED_SECONDS", 0)
    assert probes() == (503, 503)


def test_a_client_that_says_nothing_holds_up_no_probe(endpoints):
    with socket.create_connection(split_address(endpoints.address)):
        assert get(endpoints, "/healthz").status == 200


def test_a_port_in_use_is_named(endpoints):
    with pytest.raises(SettingError, match=f"{endpoints.address}: Address already in use.*--metrics"):
        Endpoints(Metrics("scan"), *split_address(endpoints.address))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("9470", ("127.0.0.1", 9470)),
        (":9470", ("127.0.0.1", 9470)),
        (" 0.0.0.0:80\n", ("0.0.0.0", 80)),
        ("[::1]:0", ("::1", 0)),
    ],
)
def test_an_address_without_a_host_means_loopback(text, address):
    assert split_address(text) == address


@pytest.mark.parametrize("text", ["", "localhost", "a:70000", "a:-1", "a:²", "http://localhost:80"])
def test_a_mistyped_address_is_refused_with_an_example(text):
    with pytest.raises(SettingError, match="HOST:PORT"):
        split_address(text)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads Linux's /proc")
def test_the_endpoints_never_wake_an_idle_process():
    script = """
import pathlib, re, threading, time
from facestream.runtime.monitoring.endpoints import Endpoints
from facestream.runtime.monitoring.metrics import Metrics
Endpoints(Metrics("scan"))
thread = next(t for t in threading.enumerate() if t.name == "endpoints")
status = pathlib.Path(f"/proc/self/task/{thread.native_id}/status")
for _ in range(2):
    time.sleep(1.1)
    print(re.search(r"\\nvoluntary_ctxt_switches:\\s*(\\d+)", status.read_text())[1])
"""
    before, after = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert before == after
