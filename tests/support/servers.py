"""Real servers on loopback. FACESTREAM_TEST_SERVER is `redis`, `valkey`, `cluster`, or a program's path."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import redis

from facestream.runtime.run.private_server import server_program
from tests.support.needs import program
from tests.support.waiting import until

KIND = os.environ.get("FACESTREAM_TEST_SERVER", "redis")

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_STEP = 2 * int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))  # even ports, since RTP takes the next too
# In an order of its own, for the sake of another pytest on this machine.
_PORTS = iter(sorted(range(12_000 + 2 * _WORKER, 32_000, _STEP), key=lambda _: os.urandom(4)))


def free_port():
    """A port that stays free until it is used, also while its server is stopped.

    It is below those that the kernel hands out, each of pytest's workers has its own, and none comes twice.
    """
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no free port is left")


def _program():
    if KIND in ("redis", "cluster"):
        return server_program()
    return program("valkey-server" if KIND == "valkey" else KIND)


class Server:
    """Settings are the server's own, with underscores for hyphens. `prefix` goes before the command."""

    def __init__(self, prefix=(), **settings):
        self._folder = tempfile.TemporaryDirectory(prefix="redis-")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        # The fixtures reach the server by a socket, whatever its port demands.
        self.socket = str(Path(self._folder.name, "socket"))
        defaults = {
            "port": self.port,
            "bind": "127.0.0.1",
            "unixsocket": self.socket,
            "save": "",
            "dir": self._folder.name,
        }
        self._command = [*prefix, _program()]
        for name, value in (defaults | settings).items():
            self._command += [
                f"--{name.replace('_', '-')}",
                *(value if isinstance(value, list) else [str(value)]),
            ]
        self.admin = redis.Redis(
            unix_socket_path=self.socket, password=settings.get("requirepass"), protocol=2
        )
        self.process = None
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, env=os.environ | {"LC_ALL": "C"}
        )
        until(self._listens, what="the server's start")

    def stop(self):
        """As in a crash: the data is gone."""
        self.process.kill()
        self.process.wait()
        self.admin.connection_pool.disconnect()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def configure(self, name, value):
        self.admin.config_set(name, value)

    def used_memory(self):
        return self.admin.info("memory")["used_memory"]

    def close(self):
        self.stop()
        self._folder.cleanup()

    def _listens(self):
        assert self.process.poll() is None, f"{self._command} exited"
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(self.socket) == 0


class Cluster:
    """Three masters, each with a replica if `replicated`. It answers to the same calls as a Server."""

    def __init__(self, replicated=False):
        self.buses = [free_port() for _ in range(6 if replicated else 3)]
        settings = {"cluster_enabled": "yes", "cluster_node_timeout": 2000, "repl_diskless_sync_delay": 0}
        self.nodes = [Server(cluster_port=bus, **settings) for bus in self.buses]
        self.port, self.url = self.nodes[0].port, self.nodes[0].url
        for index, node in enumerate(self.nodes[:3]):
            first, after = (16384 * each // 3 for each in (index, index + 1))
            node.admin.execute_command("CLUSTER", "ADDSLOTSRANGE", first, after - 1)
            node.admin.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for index, node in enumerate(self.nodes):
            for other, bus in zip(self.nodes[:index], self.buses, strict=False):
                node.admin.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        self._wait_until_whole()
        for master, replica in zip(self.nodes, self.nodes[3:], strict=False):
            name = master.admin.execute_command("CLUSTER", "MYID")
            replica.admin.execute_command("CLUSTER", "REPLICATE", name)
        for replica in self.nodes[3:]:
            until(
                lambda r=replica: r.admin.info("replication").get("master_link_status") == "up",
                what="replication",
            )
        if replicated:
            until(
                lambda: all(
                    n.admin.execute_command("CLUSTER", "NODES").count(b"slave") == 3 for n in self.nodes
                )
            )

    def _wait_until_whole(self):
        def is_whole(node):
            with contextlib.suppress(redis.RedisError):
                info = node.admin.execute_command("CLUSTER", "INFO")
                return b"cluster_state:ok" in info and b"cluster_known_nodes:%d" % len(self.nodes) in info

        until(lambda: all(map(is_whole, self.nodes)), what="the cluster's forming")

    def start(self):
        self._each("start")
        self._wait_until_whole()

    def stop(self):
        self._each("stop")

    def freeze(self):
        self._each("freeze")

    def thaw(self):
        self._each("thaw")

    def configure(self, name, value):
        self._each("configure", name, value)

    def used_memory(self):
        return max(self._each("used_memory"))

    def close(self):
        self._each("close")

    def _each(self, method, *args):
        return [getattr(node, method)(*args) for node in self.nodes]


def any_server():
    return Cluster() if KIND == "cluster" else Server()
