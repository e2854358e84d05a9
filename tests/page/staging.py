"""Cameras and events for a page whose pipeline has no workers."""

import json

from facestream.config import Config
from facestream.runtime.bundle import bundle
from facestream.transport.control.settings import publish


def configure(link, cameras=(), **settings):
    publish(link, bundle(Config(cameras={name: {} for name in cameras}, **settings)))


def announce(link, *events):
    for each in events:
        link.client.xadd(link.keys.events, {"camera": each["camera"], "json": json.dumps(each)})
