"""Links to Redis that are narrow, far or cut, and feeders that share its memory."""

import contextlib
import time

import numpy as np
import pytest
from redis.exceptions import ReadOnlyError

from facestream import Client
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import connect
from tests.support import media
from tests.support.pipeline import Pipeline, assert_in_order, swaying
from tests.support.proxy import Proxy
from tests.support.servers import Server
from tests.support.waiting import until


@pytest.fixture
def server():
    """These links lead to one address, so it is no cluster."""
    with contextlib.closing(Server(repl_diskless_sync_delay=0)) as started:
        yield started


@contextlib.contextmanager
def failing_over(server):
    """An address in front of a server, and a function that hands its place to a replica."""
    with contextlib.closing(Server(replicaof=["127.0.0.1", str(server.port)])) as replica:
        until(lambda: replica.admin.info("replication").get("master_link_status") == "up")

        def fail_over():
            server.admin.execute_command("FAILOVER")
            until(lambda: replica.admin.info("replication")["role"] == "master")
            proxy.target_port = replica.port

        with contextlib.closing(Proxy(server.port)) as proxy:
            yield proxy.url, fail_over


def test_a_link_leaves_a_primary_that_has_been_demoted(server):
    with failing_over(server) as (url, fail_over), contextlib.closing(connect(url)) as link:
        link.call("key", "SET", "key", 1)
        fail_over()

        with pytest.raises(ReadOnlyError):
            link.call("key", "INCR", "key")
        assert link.call("key", "INCR", "key") == 2


def test_a_client_publishes_once_across_a_failover(server, face):
    with failing_over(server) as (url, fail_over), Client(url) as client:
        client.publish(face)
        fail_over()

        client.publish(face)
        until(lambda: server.admin.xlen("facestream:in:python") == 2)


def test_a_client_publishes_after_the_server_has_closed_its_idle_connection(server, face):
    server.configure("timeout", 1)
    with Client(server.url) as client:
        client.publish(face)
        until(
            lambda: all("S" in each["flags"] or "U" in each["flags"] for each in server.admin.client_list())
        )

        assert client.publish(face)


def test_the_memory_for_frames_is_shared_by_all_feed_commands(pipeline, tmp_path):
    megabyte = [np.full((1000, 1000, 3), 100 + shade, np.uint8) for shade in range(10)]
    clip = media.write_video(tmp_path / "large.mp4", megabyte)
    pipeline.configure(limits={"frame_memory_mb": 3}, defaults={"min_face": 12})

    for name in "abc":
        pipeline.command("feed", clip, "--camera", name, "--config", pipeline.config)
        until(lambda name=name: (camera := pipeline.camera(name)) and camera.state != "unattended", 60)
    until(
        lambda: (
            all(stage.backlog for stage in pipeline.status().stages[:2])
            and pipeline.status().stages[0].backlog > 20
        )
    )

    assert 1 <= len(pipeline.find_keys("*:pixels:*")) <= 3 + 3


@pytest.mark.soak
def test_workers_follow_a_failover_behind_one_address(server, facestream, live):
    with failing_over(server) as (url, fail_over):
        pipeline = Pipeline(facestream, url).configure(cameras={"door": live}).start()
        pipeline.flows("door")

        fail_over()
        pipeline.link.recover()

        pipeline.flows("door", 20, seconds=15)
        assert_in_order(pipeline.results())
        assert [event["type"] for event in pipeline.events("door")].count("camera_up") == 1


@pytest.mark.soak
def test_a_720p_file_is_fed_over_16_mbit_a_second(server, pipeline, tmp_path):
    clip = media.write_video(tmp_path / "door.mp4", swaying(40, (1280, 720)) * 3)
    pipeline.start(*STAGES[1:])
    with contextlib.closing(Proxy(server.port, bytes_a_second=2e6)) as proxy:
        feed = pipeline.launcher("feed", clip, "--redis", proxy.url)

        assert feed.wait(60) == 0
    assert [result["frame"] for result in pipeline.results()] == list(range(120))
    assert not feed.stderr


@pytest.mark.soak
@pytest.mark.parametrize("delay_seconds", [0.075, 0.15])
def test_a_far_feeder_drops_nothing(server, pipeline, live, delay_seconds):
    pipeline.configure(cameras={name: live | {"fps": 5} for name in "abc"}).start(*STAGES[1:])
    with contextlib.closing(Proxy(server.port, delay_seconds)) as proxy:
        feeder = pipeline.launcher("worker", "feed", "--config", pipeline.config, "--redis", proxy.url)
        pipeline.flows("c", 15)
        before = pipeline.status().cameras
        time.sleep(20)
        after = pipeline.status().cameras
        assert feeder.stop() == 0

    for old, new in zip(before, after, strict=True):
        assert new.received - old.received > 90
        assert new.dropped == old.dropped, new
