"""Home Assistant's core with its MQTT integration and nothing that looks beyond this machine.

It runs in Home Assistant's own environment, and prints each change of an entity as a line of JSON.
Usage: home_assistant_core.py FOLDER BROKER_PORT HTTP_PORT
"""

import asyncio
import json
import logging
import sys

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.setup import async_setup_component


async def main(folder, broker_port, http_port):
    logging.basicConfig(level=logging.WARNING)
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {"http": {"server_host": "127.0.0.1", "server_port": int(http_port)}}
    for domain in ("homeassistant", "http"):
        assert await async_setup_component(hass, domain, config)

    @core.callback
    def show(event):
        if state := event.data["new_state"]:
            print(json.dumps({"entity": state.entity_id, "state": state.state, **state.attributes}), flush=True)

    hass.bus.async_listen("state_changed", show)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="Mosquitto",
        data={"broker": "127.0.0.1", "port": int(broker_port), "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    await hass.async_run()


asyncio.run(main(*sys.argv[1:]))
