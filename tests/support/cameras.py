"""Cameras on loopback: a real RTSP server with its publishers, and scripted HTTP servers."""

import base64
import hashlib
import itertools
import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av

from tests.support.needs import program
from tests.support.servers import free_port
from tests.support.waiting import until


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Daemon:
    """A server program, with a `command` and a `port`, that a test may kill and start again."""

    def start(self):
        self._process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        until(lambda: listening(self.port), what=str(self.command[0]))

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Mediamtx(Daemon):
    """Anyone may publish. Readers need one of `logins`, if there are any."""

    def __init__(self, folder, logins=None, **more):
        """`more` are settings of the server, by its own names."""
        self.port = free_port()
        self._settings = folder / "mediamtx.yml"
        self.command = [program("mediamtx"), self._settings]
        users = [
            {"user": "any", "permissions": [{"action": "publish"}] + [{"action": "read"}] * (not logins)}
        ]
        for user, password in (logins or {}).items():
            # The server takes only a few characters in a plain password, and any in a hashed one.
            digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
            users.append({"user": user, "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]})
        rtp = _free_udp_pair()
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp", "udp"],
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            "authInternalUsers": users,
            "paths": {"all_others": {}},
        }
        self._settings.write_text(
            json.dumps(settings | dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | more)
        )

    def url(self, path="door", login=None):
        return f"rtsp://{login + '@' if login else ''}127.0.0.1:{self.port}/{path}"


def _free_udp_pair():
    for _ in range(100):
        port = free_port() // 2 * 2
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as a, socket.socket(type=a.type) as b:
            a.bind(("127.0.0.1", port))
            b.bind(("127.0.0.1", port + 1))
            return port
    raise OSError("no free pair of UDP ports")


@contextmanager
def publishing(url, video, speed=1.0, frames=None, transport="tcp"):
    """Loop an H.264 file to an RTSP server. After `frames`, stay connected and say nothing."""
    stop = threading.Event()

    def play(source, output):
        stream = output.add_stream_from_template(source.streams.video[0])
        contents = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video=0) if packet.size]
        step, started = 1 / source.streams.video[0].average_rate, time.monotonic()
        output.start_encoding()
        ready.set()
        for number, (content, key) in enumerate(itertools.islice(itertools.cycle(contents), frames)):
            if stop.wait(max(0, started + number * step / speed - time.monotonic())):
                return
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, step, key
            packet.pts = packet.dts = number
            output.mux(packet)
        stop.wait()

    def run():
        # A test may kill the server under its publisher.
        with (
            suppress(av.FFmpegError),
            av.open(str(video)) as source,
            av.open(url, "w", "rtsp", container_options={"rtsp_transport": transport}) as output,
        ):
            play(source, output)

    ready, thread = threading.Event(), threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        assert ready.wait(30), "the RTSP server took no stream"
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def http_server(respond, tls=None):
    """Yields the address of a server that calls `respond(request)`, and at the end sets its `closing`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                respond(self)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.closing = threading.Event()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.closing.set()
            server.shutdown()


def reply(request, body=b"", status=200, **headers):
    request.send_response(status)
    for name, value in {"Content_Length": len(body), **headers}.items():
        request.send_header(name.replace("_", "-"), str(value))
    request.end_headers()
    request.wfile.write(body)


def send_mjpeg(request, jpegs, fps=20):
    request.send_response(200)
    request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    request.end_headers()
    for picture in jpegs:
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
        request.wfile.write(head + picture + b"\r\n")
        if request.server.closing.wait(1 / fps):
            return
