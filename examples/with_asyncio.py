"""From asyncio: find the faces in many pictures at once, then follow the events.

Usage: python with_asyncio.py redis://127.0.0.1:6379 PICTURE...
"""

import asyncio
import json
import sys
from pathlib import Path

import redis.asyncio

import facestream


async def count_faces(client, picture):
    # `detect` waits in a thread, and any number of threads may share one client.
    try:
        faces = await asyncio.to_thread(client.detect, Path(picture).read_bytes())
        print(picture, len(faces), flush=True)
    except facestream.FacestreamError as error:
        print(picture, error, flush=True)


async def events(url):
    async with redis.asyncio.from_url(url, socket_timeout=10) as server:
        newest = await server.xrevrange("facestream:events", count=1)
        position = newest[0][0] if newest else "0"
        while True:
            for _, entries in await server.xread({"facestream:events": position}, block=5000):
                position = entries[-1][0]
                for _, fields in entries:
                    yield json.loads(fields[b"json"])


async def main(url, *pictures):
    with facestream.Client(url) as client:
        await asyncio.gather(*(count_faces(client, picture) for picture in pictures))
    async for event in events(url):
        print(event["at"], event["camera"], event["type"], flush=True)


asyncio.run(main(*sys.argv[1:]))
