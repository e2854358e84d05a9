"""Run your own model on each visitor's best face. Start as many copies as you need: they share the faces.

Usage: python next_model.py redis://127.0.0.1:6379
"""

import contextlib
import json
import os
import socket
import sys
import time

import cv2
import numpy as np
import redis

STREAM, GROUP, ME = "facestream:faces", "next-model", f"{socket.gethostname()}-{os.getpid()}"
server = redis.Redis.from_url(sys.argv[1], socket_timeout=10)


def my_model(face):
    return {"brightness": round(face.mean())}


while True:
    try:
        # First a face that another copy took a minute ago and never finished; else a new one.
        entries = server.xautoclaim(STREAM, GROUP, ME, min_idle_time=60_000, count=1)[1]
        if not entries and (reply := server.xreadgroup(GROUP, ME, {STREAM: ">"}, count=1, block=5000)):
            entries = reply[0][1]
        for entry_id, fields in entries:
            crop = json.loads(fields[b"json"])
            if crop["kind"] == "final":  # use "first" to answer while the visitor is still there
                picture = cv2.imdecode(np.frombuffer(fields[b"image"], np.uint8), cv2.IMREAD_COLOR)
                x, y, width, height = (max(0, round(value)) for value in crop["crop_box"])
                print(crop["track_id"], my_model(picture[y : y + height, x : x + width]), flush=True)
            server.xack(STREAM, GROUP, entry_id)
    except redis.RedisError as error:  # Redis is away, or there is no group: it expires with the stream
        if "NOGROUP" not in str(error):
            print(error, file=sys.stderr)
        time.sleep(1)
        with contextlib.suppress(redis.RedisError):
            server.xgroup_create(STREAM, GROUP, "0", mkstream=True)
