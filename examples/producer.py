"""Send pictures to a pipeline and print the faces in each, with redis-py alone.

Usage: python producer.py redis://127.0.0.1:6379 PICTURE...
"""

import json
import sys
from pathlib import Path

import redis

url, *pictures = sys.argv[1:]
server = redis.Redis.from_url(url, socket_timeout=70)
newest = server.xrevrange("facestream:results", count=1)
position = newest[0][0] if newest else "0"

for picture in pictures:
    # The id makes it a still picture, which is searched whole and always answered.
    fields = {"image": Path(picture).read_bytes(), "id": picture, "lossless": 1}
    entry = server.xadd("facestream:in:uploads", fields)
    server.expire("facestream:in:uploads", 60)  # so that the picture goes even if no pipeline runs
    result = {}
    # An entry's id is unique only within its camera.
    while (result.get("camera"), result.get("entry")) != ("uploads", entry.decode()):
        reply = server.xread({"facestream:results": position}, count=1, block=60_000)
        if not reply:
            sys.exit(f"{picture}: no result; is the pipeline running?")
        position, fields = reply[0][1][0]
        result = json.loads(fields[b"json"])
    print(picture, result.get("error") or [face["box"] for face in result["faces"]])
