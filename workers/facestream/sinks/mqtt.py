"""Results or events as MQTT messages, with retained counts and availability."""

import re
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from facestream.config import MqttSink
from facestream.config.sinks import sink_url
from facestream.errors import SettingError
from facestream.sinks.home_assistant import Discovery
from facestream.sinks.outlet import CameraNow, DeliveryError, Line, Outlet, tls_context

TIMEOUT_SECONDS = 10
#: What others leave on this sink's topics: the late will of a connection that broke half-open, or a replay
#: of a recording under a live camera's name. Only these are mended, so two sinks never answer each other.
_FAREWELLS = (b"", b"0", b"offline")


class Mqtt(Outlet):
    """It listens to its own retained topics, to remove those of an earlier run and to mend the others."""

    def __init__(self, sink: MqttSink) -> None:
        self._sink, self._url = sink, sink_url(sink)
        self._root = sink.topic.rstrip("/")
        self._availability = f"{self._root}/availability"
        self._discovery = Discovery(sink, self._availability)
        self._origin = f"{self._url.scheme}://{self._url.host}"
        self._shown: Mapping[str, CameraNow] | None = None
        self._retained: dict[str, str] = {}  # by topic
        self._devices: dict[tuple[str, ...], dict[str, str]] = {}  # by camera and zones
        self._heard: deque[MQTTMessage] = deque()
        self._trouble = "no answer"
        self._answered, self._connected_anew = threading.Event(), threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if self._url.login:
            client.username_pw_set(*map(unquote, self._url.login.split(":", 1)))
        if self._url.scheme == "mqtts":
            client.tls_set_context(tls_context(sink.ca_file))
        client.will_set(self._availability, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 5)
        client.max_inflight_messages_set(2 * self.batch)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_message = lambda _client, _user, message: self._heard.append(message)
        try:
            address = urlsplit(self._origin)
            port = address.port or (8883 if self._url.scheme == "mqtts" else 1883)
            client.connect_async(address.hostname or "", port, keepalive=15)
        except ValueError as error:
            raise SettingError(f"{self._origin}: {error}") from None
        client.loop_start()

    def check(self) -> None:
        if sink_url(self._sink) != self._url:
            raise SettingError("the password was changed; connecting again")
        self._answered.wait(TIMEOUT_SECONDS)
        if not self._client.is_connected():
            raise DeliveryError(f"{self._origin}: {self._trouble}")

    def deliver(self, lines: Sequence[Line]) -> None:
        self.check()
        stem = f"{self._root}/{self._sink.send}"
        self._confirm([self._client.publish(f"{stem}/{topic_level(name)}", line, 1) for name, line in lines])

    def show(self, cameras: Mapping[str, CameraNow]) -> None:
        if is_new := self._connected_anew.is_set():
            self._connected_anew.clear()
        if cameras is self._shown and not is_new and not self._heard:
            return
        wanted = self._retained if cameras is self._shown else self._topics(cameras)
        stale = self._retained.keys() - wanted.keys()
        right = {} if is_new else dict(self._retained)  # a broker that has restarted may have forgotten them
        # A run of sources from the command line lists no cameras, and must not remove the file's devices.
        has_listed = any(camera.listed for camera in cameras.values())
        while self._heard:
            message = self._heard.popleft()
            if message.topic not in wanted:
                if message.retain and (has_listed or not self._discovery.owns(message.topic)):
                    stale.add(message.topic)
            elif message.payload in _FAREWELLS and message.payload != wanted[message.topic].encode():
                right.pop(message.topic, None)
        changes = [(topic, payload) for topic in stale for payload in self._farewell(topic)]
        changes += [(topic, payload) for topic, payload in wanted.items() if right.get(topic) != payload]
        self._shown, self._retained = cameras, wanted
        self._confirm([self._client.publish(*change, qos=1, retain=True) for change in changes])

    def close(self) -> None:
        # A broker sends the will only when a connection breaks, not when it is closed.
        if self._client.is_connected():
            with suppress(RuntimeError):
                self._client.publish(self._availability, "offline", 1, True).wait_for_publish(1)
        self._client.disconnect()
        self._client.loop_stop()

    def _topics(self, cameras: Mapping[str, CameraNow]) -> dict[str, str]:
        """Availability comes last, so that nobody takes an earlier run's count for the present one."""
        topics: dict[str, str] = {}
        devices = {}
        for name, camera in cameras.items():
            if not self._sink.takes_camera(name):
                continue
            level = topic_level(name)
            zones = [zone for zone in camera.faces if not zone or self._sink.takes_zone(zone)]
            counts = {zone: f"{self._root}/count/{level}/{topic_level(zone)}".rstrip("/") for zone in zones}
            topics |= {topic: str(camera.faces[zone]) for zone, topic in counts.items()}
            topics[availability := f"{self._availability}/{level}"] = "online" if camera.up else "offline"
            if self._sink.home_assistant:
                key = name, *zones
                devices[key] = self._devices.get(key) or self._discovery.device(name, availability, counts)
                topics |= devices[key]
        self._devices = devices
        return topics | {self._availability: "online"}

    def _farewell(self, topic: str) -> list[str]:
        """An empty payload deletes a retained message, but would leave a listener with the last value."""
        if topic.startswith(f"{self._root}/count/"):
            return ["0", ""]
        return ["offline", ""] if topic.startswith(f"{self._availability}/") else [""]

    def _confirm(self, sent: list[MQTTMessageInfo]) -> None:
        for message in sent:
            with suppress(RuntimeError):  # raised for a message that found the connection gone
                message.wait_for_publish(TIMEOUT_SECONDS)
                if message.is_published():
                    continue
            raise DeliveryError(f"{self._origin}: the broker did not acknowledge")

    def _on_connect(self, client: Client, _user: Any, _flags: Any, reason: ReasonCode, _more: Any) -> None:
        self._trouble = f"refused: {reason}" if reason.is_failure else "the connection was lost"
        if not reason.is_failure:
            own = [f"{self._availability}/+", f"{self._root}/count/#", self._discovery.topic_filter]
            client.subscribe(
                [(topic, 0) for topic in [self._availability, *own * (self._sink.send == "events")]]
            )
            self._connected_anew.set()
        self._answered.set()

    def _on_connect_fail(self, _client: Client, _user: Any) -> None:
        doubt = ", or its certificate is not trusted (see ca_file)" if self._url.scheme == "mqtts" else ""
        self._trouble = f"cannot connect{doubt}"
        self._answered.set()


def topic_level(name: str) -> str:
    """A name as one level of a topic, with separators and wildcards percent-encoded."""
    return re.sub(r"[%/+#]", lambda mark: quote(mark[0], safe=""), name)
