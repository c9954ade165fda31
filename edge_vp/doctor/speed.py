"""How fast this device recognises, measured on the demo's synthetic clips with the owner's bundle."""

import time
from collections.abc import Iterator

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.capture import BLOCK_S
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.config.settings import default_budget_ms
from edge_vp.demo import CLIPS
from edge_vp.doctor.finding import Finding
from edge_vp.recognition.recognizer import Recognizer

_ATTEMPT_SAMPLES = 3 * SAMPLE_RATE
_BLOCK_SAMPLES = round(BLOCK_S * SAMPLE_RATE)
_ROOM_NOISE = 10 ** (-60 / 20)
_MOST_LOAD = 0.8
_LIGHTEN = "stop other heavy programs, check the power supply and cooling, or build without a network"


def check_speed(recognizer: Recognizer, budget_ms: float | None) -> Iterator[Finding]:
    budget_ms = budget_ms or default_budget_ms(recognizer.has_network)
    effort = recognizer.fit_budget(budget_ms)
    clips = [read_audio(file) for group in ("visits", "strangers") for file in audio_files(CLIPS / group)]
    talk = np.concatenate([np.pad(clip, (0, SAMPLE_RATE)) for clip in clips])
    room = np.random.default_rng(0).normal(0, _ROOM_NOISE, len(talk)).astype(np.float32)
    latencies_ms, talk_load = _stream(recognizer, talk + room)
    quiet_load = _stream(recognizer, room[: 20 * SAMPLE_RATE])[1]

    median_ms, worst_ms = float(np.median(latencies_ms)), max(latencies_ms)
    late = worst_ms > budget_ms
    yield Finding(
        "latency",
        "warning" if late else "ok",
        f"median {median_ms:.1f} ms and worst {worst_ms:.1f} ms over {len(latencies_ms)} decisions\n"
        f"the budget of {budget_ms:g} ms allows scoring {effort.people} of {len(recognizer.names)}",
        f"a late verify is denied, so raise latency_budget_ms, or {_LIGHTEN}" if late else None,
        {
            "median_ms": round(median_ms, 2),
            "worst_ms": round(worst_ms, 2),
            "decisions": len(latencies_ms),
            "budget_ms": budget_ms,
            "people_scored": effort.people,
        },
    )
    attempt_ms = float(np.median([_attempt_ms(recognizer, clip[:_ATTEMPT_SAMPLES]) for clip in clips]))
    behind = talk_load > _MOST_LOAD
    yield Finding(
        "speed",
        "failed" if behind else "ok",
        f"{attempt_ms:.1f} ms of CPU for a 3 s attempt\n"
        f"{talk_load:.1%} of a core during talk and {quiet_load:.1%} in quiet, without capture",
        _LIGHTEN if behind else None,
        {"attempt_cpu_ms": round(attempt_ms, 2), "talk_load": round(talk_load, 4), "quiet_load": round(quiet_load, 4)},
    )


def _stream(recognizer: Recognizer, samples: np.ndarray) -> tuple[list[float], float]:
    """How long each block that completed a decision took, and the share of a core used."""
    stream, latencies_ms, cpu_before = recognizer.stream(), [], time.process_time()
    for start in range(0, len(samples), _BLOCK_SAMPLES):
        before = time.perf_counter()
        if stream.push(samples[start : start + _BLOCK_SAMPLES]):
            latencies_ms.append(1000 * (time.perf_counter() - before))
    return latencies_ms, (time.process_time() - cpu_before) * SAMPLE_RATE / len(samples)


def _attempt_ms(recognizer: Recognizer, samples: np.ndarray) -> float:
    before = time.process_time()
    recognizer.identify(samples, SAMPLE_RATE)
    return 1000 * (time.process_time() - before)
