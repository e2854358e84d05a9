"""Servers as operators set them up."""

import contextlib
import re
import subprocess
from pathlib import Path

import pytest

from benchmarks.scaling import recovery
from tests.support.needs import lacking, program
from tests.support.pipeline import ROOT, Pipeline, assert_balanced
from tests.support.processes import descendants
from tests.support.servers import Cluster, Server, free_port
from tests.support.waiting import until

PASSWORD = "p@ss/w#rd"


def test_tls_and_the_documented_acl_user_work_and_no_password_is_shown_or_stored(
    facestream, tmp_path, live, face
):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = {"tls_port": port, "tls_cert_file": certificate, "tls_key_file": key, "tls_auth_clients": "no"}
    rules = re.search(r"ACL SETUSER facestream on >\S+ (.*)", (ROOT / "docs/redis.md").read_text())[1]
    with contextlib.closing(Server(requirepass="admin", **tls)) as server:
        server.admin.execute_command("ACL", "SETUSER", "facestream", "on", f">{PASSWORD}", *rules.split())
        url = f"rediss://facestream@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        pipeline = Pipeline(facestream, server.url.replace("//", "//:admin@"))
        pipeline.configure(
            cameras={"door": live, "gate": f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/main"}
        )

        refused = facestream("worker", "scan", "--redis", url, env={"FACESTREAM_REDIS_PASSWORD": "wrong"})
        run = facestream(
            "run", "--config", pipeline.config, "--redis", url, env={"FACESTREAM_REDIS_PASSWORD": PASSWORD}
        )
        pipeline.send("inbox", face)
        until(lambda: pipeline.results("inbox") and pipeline.events("door", "face_entered"), 60)
        until(lambda: pipeline.camera("gate").state == "down")
        status = facestream("status", "--redis", url, env={"FACESTREAM_REDIS_PASSWORD": PASSWORD})
        assert status.wait() == 0

        assert refused.wait() == 4
        assert "wants another user name or password" in refused.stderr
        server.configure("rdbcompression", "no")
        seen = [server.admin.dump(key) or b"" for key in pipeline.find_keys()]
        seen += [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in descendants(run.pid)]
        assert run.stop() == 0
        seen += [text.encode() for text in (run.stderr, status.stdout)]
        assert any(b"rtsp://" in text for text in seen)
        assert not any(secret in text for text in seen for secret in (b"hunter2", PASSWORD.encode()))
        assert not [entry for entry in server.admin.acl_log() if entry["reason"] != "auth"]


def test_a_server_that_persists_is_refused_with_the_fix_unless_it_is_allowed(server, pipeline, face_clip):
    server.configure("save", "3600 1")
    for command in ("run", face_clip), ("feed", face_clip), ("worker", "feed"):
        refused = pipeline.command(*command)
        assert refused.wait() == 4
        assert "--save '' --appendonly no" in refused.stderr
    assert not pipeline.find_keys()

    pipeline.configure(redis={"allow_persistence": True}).start("feed").start("scan")
    assert all(stage[0].running for stage in pipeline.workers.values())


def test_two_pipelines_share_a_server_under_their_own_prefixes(facestream, redis_url, face):
    pipelines = {prefix: Pipeline(facestream, redis_url, prefix) for prefix in ("east", "west")}
    for prefix, pipeline in pipelines.items():
        pipeline.command("run")
        pipeline.send("door", face, prefix, lossless=True)

    for prefix, pipeline in pipelines.items():
        assert [result["id"] for result in until(pipeline.results, 90)] == [prefix]
        assert sum(worker.stage != "sink" for worker in pipeline.status().workers) == 6
    assert {key.partition(":")[0] for key in pipelines["east"].find_keys()} == {"east", "west"}


def test_a_cluster_gives_the_faces_of_detect_with_every_master_at_work(facestream, clips, face):
    files = [clips / f"{name}.mp4" for name in ("hallway", "two_heads", "classroom")]
    expected = facestream("detect", *files)
    with contextlib.closing(Cluster()) as cluster:
        pipeline = Pipeline(facestream, cluster.url)
        run = pipeline.command("run", "--replicas", "scan=2")
        names = [f"camera{number}" for number in range(12)]
        for name in names:
            pipeline.send(name, face, lossless=True)
        until(lambda: len(pipeline.results()) == len(names), 90)
        assert [feed.wait() for feed in [pipeline.command("feed", path) for path in files]] == [0, 0, 0]

        assert expected.wait() == 0
        faces = {(each["camera"], each["frame"]): each["faces"] for each in pipeline.results()}
        assert all(faces[line["camera"], line["frame"]] == line["faces"] for line in expected.lines())
        assert len(assert_balanced(pipeline)) == 15
        assert all(node.admin.keys("*:records:arbitrate") for node in cluster.nodes)
        assert run.stop() == 0


@pytest.mark.soak
def test_results_flow_within_10_s_of_an_empty_restart():
    assert recovery.restart() < 10


@pytest.mark.soak
def test_results_flow_within_10_s_of_a_masters_failover():
    assert recovery.failover() < 10


@pytest.mark.soak
def test_cameras_and_partitions_move_within_5_s_of_a_workers_death():
    assert max(recovery.takeover().values()) < 5


@pytest.mark.soak
def test_the_promises_hold_for_workers_in_two_network_namespaces_that_are_cut_off():
    if subprocess.run([program("unshare"), "--net", program("ip"), "link"], capture_output=True).returncode:
        lacking("the right to make network namespaces")
    cameras = recovery.cut_off()
    assert all(camera.finished for camera in cameras)
