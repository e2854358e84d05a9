"""What sinks deliver to: a real MQTT broker with a subscriber, and a webhook's receiver."""

import getpass
import hmac
import json
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.publish import single

from tests.support.cameras import Daemon, http_server, reply
from tests.support.needs import program
from tests.support.servers import free_port
from tests.support.waiting import until


def self_signed(folder):
    """A file with a key, and its certificate for 127.0.0.1."""
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    pem = folder / "key.pem"
    subprocess.run([program("openssl"), *request.split(), "-keyout", pem, "-out", pem], check=True)
    return pem


class Mosquitto(Daemon):
    """Knows one user, `home`. With a `pem`, it also listens with TLS on `tls_port`."""

    def __init__(self, folder, password, pem=None):
        self.tls_port = pem and free_port()
        self.port, self.password, self._settings = free_port(), password, folder / "mosquitto.conf"
        self.command = [program("mosquitto"), "-c", self._settings]
        users = folder / "mosquitto.users"
        subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "home", password], check=True)
        self._settings.write_text(
            f"listener {self.port} 127.0.0.1\npassword_file {users}\n"
            f"user {getpass.getuser()}\nlog_dest none\n"
            + (f"listener {self.tls_port} 127.0.0.1\ncertfile {pem}\nkeyfile {pem}\n" if pem else "")
        )

    @contextmanager
    def subscription(self):
        """Yields a list that fills with (topic, text)."""
        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set("home", self.password)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _c, _u, message: messages.append((message.topic, message.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            assert subscribed.wait(30)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()

    def publish(self, topic, text, retain=False):
        login = {"username": "home", "password": self.password}
        single(topic, text, 1, retain, "127.0.0.1", self.port, auth=login)

    def retained(self):
        """What a new subscriber is given, by topic."""
        with self.subscription() as messages:
            self.publish("mark", "")
            until(lambda: ("mark", "") in messages)
        return dict(messages[: messages.index(("mark", ""))])


@contextmanager
def webhook_receiver(secret=None, status=lambda: 200):
    """`.requests` holds every request, and `.taken` the JSON of those well signed and answered 200."""
    receiver = SimpleNamespace(requests=[], taken=[])

    def respond(request):
        body = request.rfile.read(int(request.headers["Content-Length"]))
        receiver.requests.append(SimpleNamespace(path=request.path, headers=request.headers, body=body))
        code = status()
        if secret is not None:
            signed = request.headers["X-Facestream-Timestamp"].encode() + b"." + body
            expected = "sha256=" + hmac.new(secret.encode(), signed, "sha256").hexdigest()
            code = code if request.headers["X-Facestream-Signature"] == expected else 401
        if code == 200:
            receiver.taken.append(json.loads(body))
        reply(request, status=code, Location="/elsewhere")

    with http_server(respond) as receiver.address:
        yield receiver
