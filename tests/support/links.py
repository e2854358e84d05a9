"""A link through which a test can also use redis-py's own clients."""

from functools import cached_property

import redis

from facestream.names import DEFAULT_PREFIX
from facestream.transport.connection.link import Link


class ClientLink(Link):
    def __init__(self, url, prefix=DEFAULT_PREFIX):
        super().__init__(url, prefix)
        self._url = url

    @cached_property
    def client(self):
        return (redis.RedisCluster if self.clustered else redis.Redis).from_url(self._url, protocol=2)

    def masters(self):
        return [redis.Redis(*node, protocol=2) if node else self.client for node in self.nodes()]
