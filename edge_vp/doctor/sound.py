"""Which microphones there are, and what a source hears."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np

from edge_vp.audio.live import Block
from edge_vp.audio.microphone import list_devices
from edge_vp.doctor.finding import Finding, Status
from edge_vp.enrollment.advice import LOUDER, MUTED, REMEDIES, Levels
from edge_vp.errors import EdgeVpError
from edge_vp.recognition.quality import Quality
from edge_vp.training.background import shipped_background

_LOUDEST_NOISE_DB = -40
_HUSH = "switch off fans, music and television, and put the microphone nearer to where people stand"


def check_devices() -> Finding:
    try:
        devices = list_devices()
    except EdgeVpError as error:
        return Finding.of_error("microphones", error)
    figures = {"devices": [device._asdict() for device in devices]}
    if not devices:
        fix = "plug one in, stop the program that holds it, and check that you are in the `audio` group"
        return Finding("microphones", "failed", "none is free", fix, figures)
    lines = [f"{name}: up to {channels} channels, {_kilohertz(rates)}" for name, rates, channels in devices]
    return Finding("microphones", "ok", "\n".join(lines), None, figures)


def check_sound(blocks: Generator[Block, None, None], seconds: float, prompt: Callable[[], None]) -> Iterator[Finding]:
    """Listens for that long, or to one command from a satellite."""
    heard: list[np.ndarray] = []
    heard_s, blank = 0.0, True
    try:
        with closing(blocks):
            while heard_s < seconds:
                block = next(blocks)
                if not heard:
                    prompt()
                heard.append(block.samples)
                heard_s, blank = heard_s + block.seconds, blank and block.blank
                if block.last:
                    break
    except EdgeVpError as error:
        yield Finding.of_error("level", error)
        yield Finding("noise", "skipped", "needs a microphone")
        return
    if blank:
        yield Finding("level", "failed", "the source delivers only zeros", MUTED)
        yield Finding("noise", "skipped", "needs a signal")
        return
    front_end = shipped_background("default").front_end
    frames = front_end.frames(np.concatenate(heard))
    quality = Quality(front_end)
    quality.add(frames.spoken())
    levels, fault = Levels.of(frames), quality.fault()
    if fault in ("no_speech", "too_short"):
        levels = levels._replace(speech_db=None)
    yield _level(levels, fault)
    yield _noise(levels, fault)


def _level(levels: Levels, fault: str | None) -> Finding:
    figures = {"speech_db": levels.speech_db and round(levels.speech_db, 1)}
    if levels.speech_db is None:
        fix = f"run this again and talk while it listens; if you did, {LOUDER}"
        return Finding("level", "warning", "no sentence was heard", fix, figures)
    detail = f"speech at {levels.speech_db:.0f} dBFS"
    if fault == "clipped":
        return Finding("level", "failed", f"{detail} is clipped", REMEDIES["clipped"], figures)
    if fault == "narrowband":
        return Finding("level", "failed", f"{detail} has no treble", REMEDIES["narrowband"], figures)
    if levels.too_quiet:
        return Finding("level", "warning", f"{detail} is very quiet", LOUDER, figures)
    return Finding("level", "ok", detail, None, figures)


def _noise(levels: Levels, fault: str | None) -> Finding:
    detail = f"{levels.noise_db:.0f} dBFS"
    if levels.speech_db is not None:
        detail += f", {levels.speech_db - levels.noise_db:.0f} dB below the speech"
    noisy = levels.noisy or (levels.speech_db is None and levels.noise_db > _LOUDEST_NOISE_DB)
    status: Status = "failed" if fault == "too_noisy" else "warning" if noisy else "ok"
    return Finding("noise", status, detail, None if status == "ok" else _HUSH, {"noise_db": round(levels.noise_db, 1)})


def _kilohertz(rates: list[int]) -> str:
    return ", ".join(f"{rate / 1000:g}" for rate in rates) + " kHz" if rates else "no usual rate in mono"
