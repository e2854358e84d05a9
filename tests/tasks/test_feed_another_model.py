"""docs/tasks/feed-another-model.md, with a 1080p RTSP camera."""

import json
import sys

import cv2
import numpy as np
import pytest

from facestream import Client, Detector
from tests.support import manual
from tests.support.cameras import Mediamtx, publishing
from tests.support.media import scene, write_video
from tests.support.waiting import until

PAGE = "feed-another-model"


def test_a_crop_holds_the_face_at_full_resolution_and_reaches_one_of_the_workers(
    facestream, redis_url, link, tmp_path
):
    def here(text):
        return text.replace("redis://127.0.0.1:6379", redis_url)

    def python(*args):
        return facestream(*args, command=[sys.executable])

    frame = scene((1920, 1080))
    video = write_video(tmp_path / "door.mp4", [frame] * 5, rate=5, key_every=5)
    with Mediamtx(tmp_path) as camera, Client(redis_url) as client:
        settings = here(manual.settings(PAGE, camera.url())) + "limits: {max_age_seconds: 10}\n"
        (facestream.folder / "pipeline.yaml").write_text(settings)
        reader = python("-c", here(manual.blocks(PAGE, "python")[0]))
        example = manual.ROOT / "examples/next_model.py"  # it uses a plain connection
        workers = [python(example, redis_url) for _ in range(0 if link.clustered else 2)]
        with publishing(camera.url(), video):
            run = facestream("run")
            first = next(client.faces(timeout=120))
            assert run.stop() == 0
        *_, final = client.faces(timeout=0)
    assert (first["kind"], final["kind"], final["track_id"]) == ("first", "final", first["track_id"])
    picture = cv2.imdecode(np.frombuffer(final["image"], np.uint8), cv2.IMREAD_COLOR)
    assert (
        final["crop_box"][2:]
        == final["box"][2:]
        == pytest.approx(Detector().detect(frame).boxes[0, 2:], rel=0.2)
    )
    # Unscaled, the picture matches the frame just where the two boxes say that it was cut.
    _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(frame, picture, cv2.TM_CCOEFF_NORMED))
    assert corner == pytest.approx(np.subtract(final["box"][:2], final["crop_box"][:2]).tolist(), abs=1)
    assert likeness > 0.98
    assert picture.shape[1] > 1.5 * final["box"][2]
    until(lambda: f"{final['track_id']} final {json.dumps(final['crop_box'])}" in reader.stdout)
    if workers:
        until(lambda: any(worker.stdout for worker in workers), 60)
        assert [line.split()[0] for worker in workers for line in worker.stdout.splitlines()] == [
            final["track_id"]
        ]
