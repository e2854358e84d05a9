"""docs/tasks/scale-out.md, with every host on this one."""

import contextlib
import re
import shlex

from tests.support import manual
from tests.support.media import scene, write_video
from tests.support.pipeline import Pipeline
from tests.support.servers import Server
from tests.support.waiting import until


def test_workers_that_know_only_redis_join_a_run_and_take_their_sites_camera(facestream, tmp_path):
    clip = write_video(tmp_path / "door.mp4", [scene()] * 25)
    (tmp_path / "pipeline.yaml").write_text(manual.settings("scale-out", f"{clip}\n    loop: true"))
    run, *workers, status = (
        shlex.split(block)[1:] for block in manual.blocks("scale-out", "sh") if block.startswith("facestream")
    )
    with contextlib.closing(Server(requirepass="secret")) as server:
        env = {"FACESTREAM_REDIS": server.url, "FACESTREAM_REDIS_PASSWORD": "secret"}
        pipeline = Pipeline(facestream, server.url.replace("//", "//:secret@"))
        first = facestream(*run, "--web", "127.0.0.1:0", env=env, cwd=tmp_path)
        depot, scan = (facestream(*command, env=env) for command in workers)

        until(
            lambda: {event["camera"] for event in pipeline.events(kind="face_entered")} == {"door", "yard"},
            90,
        )
        until(lambda: scan.pid in [worker.pid for worker in pipeline.status().workers])
        table = facestream(*status, env=env)

        assert table.wait() == 0
        assert re.search(r"scan\s+2\s", table.stdout)
        assert all(re.search(rf"{name}\s+up\s", table.stdout) for name in ("door", "yard"))
        feeders = {worker.id: worker.pid for worker in pipeline.status().workers}
        assert feeders[pipeline.camera("yard").feeder] == depot.pid != feeders[pipeline.camera("door").feeder]
        assert [process.stop() for process in (depot, scan, first)] == [0, 0, 0]
