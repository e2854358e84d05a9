"""How soon results flow again after a worker, Redis, a cluster's master or the network has failed."""

import argparse
import contextlib
import signal
import subprocess
import time
from pathlib import Path

from benchmarks.scaling.rig import repeated_video, rig, table
from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import connect
from tests.support import media
from tests.support.pipeline import assert_balanced, assert_in_order, assert_tracks_end_once, swaying
from tests.support.processes import COMMAND
from tests.support.servers import Cluster, Server
from tests.support.waiting import until

NAMES = [f"camera{number}" for number in range(8)]


def _configure(pipeline, **files):
    # The face keeps still, because a new feeder plays the clip from its start.
    clip = media.write_video(pipeline.launcher.folder / "face.mp4", [media.scene((200, 150))] * 100, 10)
    cameras = {name: {"source": clip, "loop": True} for name in NAMES}
    pipeline.configure(cameras=cameras | files, limits={"results_kept": 10**6})


def _seconds_until_all_flow(pipeline, since):
    """Until every camera has a result for a frame that was captured from now on."""
    mark = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now := time.time())) + f".{int(now % 1 * 1000):03}"

    def all_flow():
        return {each["camera"] for each in pipeline.results() if each.get("at", "") > mark} >= set(NAMES)

    until(all_flow, 60, "results from every camera")
    return time.monotonic() - since


def takeover():
    """Seconds from the SIGKILL of one of a stage's two workers until every camera has fresh results."""
    with rig() as (_, pipeline):
        _configure(pipeline)
        pipeline.start(*STAGES, *STAGES)
        until(lambda: len(pipeline.events(kind="face_entered")) == len(NAMES), 60)
        seconds = {}
        for stage in "feed", "difference", "arbitrate":
            time.sleep(2)
            killed_at = time.monotonic()
            pipeline.workers[stage][0].signal(signal.SIGKILL)
            pipeline.workers[stage][0].wait()
            seconds[stage] = _seconds_until_all_flow(pipeline, killed_at)
        assert not pipeline.events(kind="face_left")
        return seconds


def restart():
    """Seconds from the return of an empty Redis."""
    with rig() as (server, pipeline):
        _configure(pipeline)
        _seconds_until_all_flow(pipeline.start(), 0)
        server.stop()
        time.sleep(3)
        server.start()
        return _seconds_until_all_flow(pipeline, time.monotonic())


def failover():
    """Seconds from a replica's promotion. The master that dies holds the leases, and some cameras."""
    with rig(Cluster(replicated=True)) as (cluster, pipeline):
        _configure(pipeline)
        _seconds_until_all_flow(pipeline.start(), 0)
        index = [node.port for node in cluster.nodes].index(
            pipeline.link.node(pipeline.link.keys.control())[1]
        )
        cluster.nodes[index].stop()
        until(lambda: cluster.nodes[index + 3].admin.info("replication")["role"] == "master", 60)
        seconds = _seconds_until_all_flow(pipeline, time.monotonic())
        assert_in_order(pipeline.results())
        return seconds


@contextlib.contextmanager
def _namespace():
    """Yields the words that run a command in a new network namespace."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        until(lambda: Path(f"/proc/{holder.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
        enter = ["nsenter", "--net", "--target", str(holder.pid)]
        _ip(enter, "link set lo up")
        yield enter


def _ip(enter, *commands):
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def cut_off():
    """Two hosts, each with a worker of every stage, lose Redis in turn and then together. Returns the counts.

    Redis has a third namespace, so nothing here touches the machine's own network.
    """
    with _namespace() as hub, _namespace() as east, _namespace() as west:
        for number, host in enumerate([east, west], 1):
            cable = f"link add host{number} type veth peer name uplink netns {host[-1]}"
            _ip(hub, cable, f"address add 10.77.{number}.1/24 dev host{number}", f"link set host{number} up")
            _ip(host, f"address add 10.77.{number}.2/24 dev uplink", "link set uplink up")
        with rig(Server(prefix=hub, bind=["10.77.1.1", "10.77.2.1"], protected_mode="no")) as (
            server,
            pipeline,
        ):
            frames = 10_000
            film = repeated_video(pipeline.launcher.folder / "film.mp4", swaying(40, (200, 150)), frames)
            _configure(pipeline, film={"source": film})
            pipeline.link = connect(f"unix://{server.socket}")
            for number, host in enumerate([east, west], 1):
                pipeline.url = f"redis://10.77.{number}.1:{server.port}"
                for stage in STAGES:
                    pipeline.worker(stage, command=[*host, *COMMAND])
            _seconds_until_all_flow(pipeline.wait_for_workers(), 0)
            for cables in ["host1"], ["host2"], ["host1", "host2"]:
                _ip(hub, *(f"link set {cable} down" for cable in cables))
                until(lambda cut=cables: len(pipeline.status().workers) == 10 - 5 * len(cut))
                if len(cables) == 1:
                    _seconds_until_all_flow(pipeline, 0)
                time.sleep(5)
                _ip(hub, *(f"link set {cable} up" for cable in cables))
                _seconds_until_all_flow(pipeline.wait_for_workers(), 0)
            until(lambda: pipeline.camera("film").finished == frames, 300)
            for feeder in pipeline.workers["feed"]:
                assert feeder.stop() == 0
            until(lambda: len(pipeline.events(kind="camera_down")) == len(pipeline.events(kind="camera_up")))
            assert [result["frame"] for result in pipeline.results("film")] == list(range(frames))
            assert_tracks_end_once(pipeline.events())
            return assert_balanced(pipeline)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = [
        [f"One {stage} worker is killed", f"{seconds:.1f} s after the kill"]
        for stage, seconds in takeover().items()
    ]
    rows.append(["Redis restarts empty", f"{restart():.1f} s after its return"])
    rows.append(["A cluster's master fails over", f"{failover():.1f} s after its replica's promotion"])
    table([f"Under {len(NAMES)} live cameras", "Every camera has fresh results"], rows)


if __name__ == "__main__":
    main()
