"""Every check, in order. One that fails does not stop those that can do without it."""

from collections.abc import Callable, Iterator
from functools import partial

from edge_vp.config.settings import Config
from edge_vp.config.sources import is_satellite, listen
from edge_vp.doctor.assist import check_upstream
from edge_vp.doctor.clock import check_clock
from edge_vp.doctor.finding import Finding
from edge_vp.doctor.setup import check_broker, check_bundle, check_voices
from edge_vp.doctor.sound import check_devices, check_sound
from edge_vp.doctor.speed import check_speed
from edge_vp.enrollment.household import Household
from edge_vp.enrollment.paths import Paths
from edge_vp.errors import BundleError, ConfigError
from edge_vp.recognition.recognizer import Recognizer


def examine(
    paths: Paths, source: str | None, device: str | None, listen_s: float, prompt: Callable[[str], None]
) -> Iterator[Finding]:
    """Listens to that source, or else to each microphone and stream. `prompt` is told what to ask of the owner."""
    broken = False
    try:
        if paths.config:
            yield Finding("configuration", "ok", f"{paths.config_file}, node {paths.config.node}")
        else:
            fix = "`edge-vp run` needs one: write a config.yaml with `node` and `bundle`, or give its path with -c"
            yield Finding("configuration", "warning", "none was found, so the defaults are checked", fix)
    except ConfigError as error:
        broken = True
        yield Finding.of_error("configuration", error)
    if broken:
        yield check_devices()
        for check in ("level", "noise", "broker", "bundle", "voices", "latency", "speed"):
            yield Finding(check, "skipped", "needs a sound configuration")
        yield check_clock(None)
        return
    yield from _check_sources(paths.config, source, device, listen_s, prompt)
    if paths.config and paths.config.wyoming:
        yield check_upstream(paths.config.wyoming)
    yield check_broker(paths.config)
    yield from _check_recognition(Household.at(paths), paths.config.latency_budget_ms if paths.config else None)
    yield check_clock(paths.bundle_file)


def _check_sources(
    config: Config | None, chosen: str | None, device: str | None, listen_s: float, prompt: Callable[[str], None]
) -> Iterator[Finding]:
    if device or not config or any(not source.url for source in config.sources.values()):
        yield check_devices()
    names: list[str | None] = [chosen] if chosen or device or not config else [*config.sources]
    for name in names:
        where = f"{name}: " if len(names) > 1 else ""
        ask = partial(prompt, f"{where}Listening for {listen_s:g} s: say a sentence from where people will stand.")
        if not device and is_satellite(config, name):
            prompt("Say a satellite's wake word, and then a sentence.")
            ask = partial(prompt, "A command has arrived.")
        for finding in check_sound(listen(config, name, device), listen_s, ask):
            yield finding._replace(detail=where + finding.detail, figures={**finding.figures, "source": name})


def _check_recognition(household: Household, budget_ms: float | None) -> Iterator[Finding]:
    try:
        recognizer = Recognizer.load(household.bundle)
    except BundleError as error:
        yield Finding.of_error("bundle", error)
        yield from (Finding(check, "skipped", "needs a bundle") for check in ("voices", "latency", "speed"))
        return
    yield check_bundle(household.bundle, recognizer)
    yield check_voices(household, recognizer.bundle)
    try:
        yield from check_speed(recognizer, budget_ms)
    except ConfigError as error:
        yield Finding.of_error("latency", error)
        yield Finding("speed", "skipped", "needs a budget that can be met")
