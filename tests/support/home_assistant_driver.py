"""Home Assistant without its web pages or discovery, for its own Python: home_assistant_driver.py CONFIG_FOLDER

Each line of standard input is a JSON list of a method of `Driver` and its arguments, answered by a line of JSON.
Without a folder it prints the packages that its integrations need.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

from homeassistant import bootstrap, config, config_entries, core, core_config, loader
from homeassistant.setup import async_setup_component

INTEGRATIONS = ["homeassistant", "http", "mqtt", "wyoming", "shell_command", "script", "automation"]
IMPORTED = ["hassio"]


class Driver:
    def __init__(self, hass):
        self.hass = hass

    async def add(self, domain, answers):
        """Through the form that a user fills in."""
        form = await self.hass.config_entries.flow.async_init(domain, context={"source": "user"})
        outcome = await self.hass.config_entries.flow.async_configure(form["flow_id"], answers)
        assert outcome["type"] == "create_entry", outcome
        await self.hass.async_block_till_done()

    async def states(self):
        return {state.entity_id: state.state for state in self.hass.states.async_all()}

    async def call(self, domain, service, data):
        await self.hass.services.async_call(domain, service, data, blocking=True)

    async def speak(self, engine, path):
        """Run a pipeline from speech to intent, as for a satellite. Returns the text."""
        from homeassistant.components import assist_pipeline, stt

        async def audio():
            recording = Path(path).read_bytes()
            for start in range(0, len(recording), 1024):
                yield recording[start : start + 1024]

        events = []
        pipeline = await assist_pipeline.async_create_default_pipeline(self.hass, engine, None, "Voice")
        await assist_pipeline.async_pipeline_from_audio_stream(
            self.hass,
            context=core.Context(),
            event_callback=events.append,
            stt_metadata=stt.SpeechMetadata("en", "wav", "pcm", 16, 16000, 1),
            stt_stream=audio(),
            pipeline_id=pipeline.id,
            end_stage=assist_pipeline.PipelineStage.INTENT,
        )
        by_type = {event.type: event.data for event in events}
        assert "error" not in by_type, by_type
        return by_type["stt-end"]["stt_output"]["text"]


async def main():
    logging.basicConfig(level=logging.WARNING)
    hass = core.HomeAssistant(sys.argv[1])
    loader.async_setup(hass)
    hass.config.skip_pip = True
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, settings["homeassistant"])
    for domain in INTEGRATIONS:
        assert await async_setup_component(hass, domain, settings), domain
    await hass.async_start()
    driver = Driver(hass)
    while line := await asyncio.to_thread(sys.stdin.readline):
        method, *arguments = json.loads(line)
        print(json.dumps(await getattr(driver, method)(*arguments)), flush=True)
    await hass.async_stop()


def requirements(domains):
    for domain in domains:
        manifest = json.loads((Path(core.__file__).parent / "components" / domain / "manifest.json").read_text())
        yield from manifest.get("requirements", [])
        yield from requirements(manifest.get("dependencies", []))


if sys.argv[1:]:
    asyncio.run(main())
else:
    print(*sorted(set(requirements([*INTEGRATIONS, *IMPORTED]))))
