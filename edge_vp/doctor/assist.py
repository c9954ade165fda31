"""The speech-to-text service behind the Wyoming proxy."""

import asyncio
from importlib.util import find_spec

from edge_vp.config.settings import WyomingSettings
from edge_vp.doctor.finding import Finding

_PATIENCE_S = 5


def check_upstream(settings: WyomingSettings) -> Finding:
    if not (find_spec("wyoming") and find_spec("zeroconf")):
        return Finding("assist", "failed", "the Wyoming library is missing", "install edge-vp with the `assist` extra")
    try:
        languages = asyncio.run(asyncio.wait_for(_languages(settings.upstream), _PATIENCE_S))
    except (OSError, EOFError, AttributeError, KeyError, TypeError):
        languages = set()
    if not languages:
        detail = f"no speech-to-text service answers at {settings.upstream}"
        return Finding("assist", "failed", detail, "start it, or check wyoming.upstream")
    detail = f"{settings.upstream} has {len(languages)} languages; `--source {settings.name}` listens to a satellite"
    return Finding("assist", "ok", detail, None, {"languages": sorted(languages)})


async def _languages(uri: str) -> set[str]:
    from wyoming.client import AsyncClient
    from wyoming.info import Describe, Info

    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Describe().event())
        event = await client.read_event()
    programs = Info.from_event(event).asr[:1] if event else []
    return {language for program in programs for model in program.models for language in model.languages}
