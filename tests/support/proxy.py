"""A link to a server on loopback that is slow, narrow, or comes to lead elsewhere."""

import socket
import threading
import time
from contextlib import suppress
from queue import Queue


class Proxy:
    """`delay_seconds` is each way. All connections share `bytes_a_second` towards the server."""

    def __init__(self, port, delay_seconds=0.0, bytes_a_second=None):
        #: New connections go here. Those that are open stay where they are.
        self.target_port = port
        self._delay_seconds, self._rate, self._wire = delay_seconds, bytes_a_second, threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        _start(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _start(self._join, self._listener.accept()[0])

    def _join(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = _start(self._carry, server, client, None)
            self._carry(client, server, self._rate)
            back.join()

    def _carry(self, source, target, rate):
        on_the_way = Queue()

        def deliver():
            with suppress(OSError):
                for due, piece in iter(on_the_way.get, None):
                    time.sleep(max(0, due - time.monotonic()))
                    target.sendall(piece)
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)

        deliverer = _start(deliver)
        with suppress(OSError):
            while piece := source.recv(2**15):
                if rate:
                    with self._wire:
                        time.sleep(len(piece) / rate)
                on_the_way.put((time.monotonic() + self._delay_seconds, piece))
        on_the_way.put(None)
        deliverer.join()


def _start(work, *args):
    (thread := threading.Thread(target=work, args=args, daemon=True)).start()
    return thread
