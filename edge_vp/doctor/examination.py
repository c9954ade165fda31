"""Every check, in order. One that fails does not stop those that can do without it."""

from collections.abc import Callable, Iterator

from edge_vp.doctor.clock import check_clock
from edge_vp.doctor.finding import Finding
from edge_vp.doctor.setup import check_broker, check_bundle, check_voices
from edge_vp.doctor.sound import check_devices, check_sound
from edge_vp.doctor.speed import check_speed
from edge_vp.enrollment.home import Home
from edge_vp.enrollment.place import Place
from edge_vp.errors import BundleError, ConfigError
from edge_vp.recognition.recognizer import Recognizer


def examine(place: Place, listen_s: float, prompt: Callable[[], None]) -> Iterator[Finding]:
    """`prompt` is called when the microphone begins to listen."""
    broken = False
    try:
        if place.config:
            yield Finding("configuration", "ok", f"{place.config_file}, node {place.config.node}")
        else:
            fix = "`edge-vp run` needs one: write a config.yaml with `node` and `bundle`, or give its path with -c"
            yield Finding("configuration", "warning", "none was found, so the defaults are checked", fix)
    except ConfigError as error:
        broken = True
        yield Finding.of_error("configuration", error)
    yield check_devices()
    if broken:
        for check in ("level", "noise", "broker", "bundle", "voices", "latency", "speed"):
            yield Finding(check, "skipped", "needs a sound configuration")
        yield check_clock(None)
        return
    yield from check_sound(place.microphone, listen_s, prompt)
    yield check_broker(place.config.mqtt if place.config else None)
    yield from _check_recognition(place.home, place.config.latency_budget_ms if place.config else None)
    yield check_clock(place.home.bundle)


def _check_recognition(home: Home, budget_ms: float | None) -> Iterator[Finding]:
    try:
        recognizer = Recognizer.load(home.bundle)
    except BundleError as error:
        yield Finding.of_error("bundle", error)
        yield from (Finding(check, "skipped", "needs a bundle") for check in ("voices", "latency", "speed"))
        return
    yield check_bundle(home.bundle, recognizer)
    yield check_voices(home, recognizer.judge.bundle)
    try:
        yield from check_speed(recognizer, budget_ms)
    except ConfigError as error:
        yield Finding.of_error("latency", error)
        yield Finding("speed", "skipped", "needs a budget that can be met")
