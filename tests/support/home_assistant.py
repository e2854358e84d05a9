"""A real Home Assistant with only its MQTT integration, run by Home Assistant's own Python.

Usage: python home_assistant.py FOLDER BROKER_PORT PASSWORD. Prints all states whenever one changes.
"""

import asyncio
import json
import logging
import sys

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry
from homeassistant.setup import async_setup_component


async def main(folder, port, password):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    # MQTT wants these for its setup dialogue. Left out, nothing listens, and only the broker is contacted.
    hass.config.components.update({"http", "file_upload"})
    assert await async_setup_component(hass, "mqtt", {})
    broker = {"broker": "127.0.0.1", "port": int(port), "username": "home", "password": password}
    await hass.config_entries.async_add(
        config_entries.ConfigEntry(
            domain="mqtt",
            title="broker",
            data=broker | {"protocol": "5"},
            source="user",
            version=2,
            minor_version=1,
            options={},
            unique_id=None,
            discovery_keys={},
            subentries_data=None,
        )
    )
    await hass.async_start()
    before = None
    while True:
        states = {state.entity_id: state.state for state in hass.states.async_all()}
        devices = sorted(device.name for device in device_registry.async_get(hass).devices)
        if (now := {"states": states, "devices": devices}) != before:
            print(json.dumps(before := now), flush=True)
        await asyncio.sleep(0.1)


logging.basicConfig(level=logging.WARNING)
asyncio.run(main(*sys.argv[1:]))
