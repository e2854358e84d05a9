"""Home Assistant's MQTT discovery: the retained messages that make each camera a device."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from facestream.config import MqttSink


class Discovery:
    def __init__(self, sink: MqttSink, availability_topic: str) -> None:
        self._prefix, self._pipeline = sink.discovery_prefix.rstrip("/"), availability_topic
        self._node = f"facestream_{_digest(availability_topic)}"
        #: Matches every topic that this sink has ever announced.
        self.topic_filter = f"{self._prefix}/+/{self._node}/+/config"

    def owns(self, topic: str) -> bool:
        return f"/{self._node}/" in topic

    def device(self, camera: str, availability_topic: str, count_topics: Mapping[str, str]) -> dict[str, str]:
        """Payloads by topic. `count_topics` are by zone, where "" is the whole picture."""
        messages = self._entity(
            "binary_sensor",
            camera,
            "connection",
            name="Connection",
            device_class="connectivity",
            entity_category="diagnostic",
            state_topic=availability_topic,
            payload_on="online",
            payload_off="offline",
            availability_topic=self._pipeline,
        )
        both = [{"topic": self._pipeline}, {"topic": availability_topic}]
        for zone, topic in count_topics.items():
            shared = {"state_topic": topic, "availability": both, "availability_mode": "all"}
            messages |= self._entity(
                "binary_sensor",
                camera,
                f"occupancy_{_digest(zone)}",
                name=f"{zone} occupancy" if zone else "Occupancy",
                device_class="occupancy",
                value_template="{{ 'ON' if value | int(0) > 0 else 'OFF' }}",
                **shared,
            )
            messages |= self._entity(
                "sensor",
                camera,
                f"count_{_digest(zone)}",
                name=f"{zone} faces" if zone else "Faces",
                state_class="measurement",
                icon="mdi:account-multiple",
                **shared,
            )
        return messages

    def _entity(self, component: str, camera: str, key: str, **settings: Any) -> dict[str, str]:
        own = f"{_digest(camera)}_{key}"
        settings |= {
            "unique_id": f"{self._node}_{own}",
            "device": {
                "identifiers": [f"{self._node}_{_digest(camera)}"],
                "name": camera,
                "model": "facestream",
            },
            "origin": {"name": "facestream"},
        }
        return {f"{self._prefix}/{component}/{self._node}/{own}/config": json.dumps(settings)}


def _digest(name: str) -> str:
    """Ids may hold only ASCII letters, digits, - and _, and no two names may share one."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]
