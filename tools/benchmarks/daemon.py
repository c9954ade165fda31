"""What `edge-vp run` costs, from real ALSA to real Mosquitto: `python -m tools.benchmarks.daemon VOICES`

VOICES has `background/<speaker>/`, `clean/enroll/<speaker>/` and `clean/visits/<speaker>/`. Takes about 15 minutes.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.training.builder import build
from tests.support.alsa import FifoMicrophone
from tests.support.node import cpu_s, memory_mb
from tests.support.site import Site, running_site
from tests.support.speech import pause

PEOPLE = 100
STARTS = 5
SPEECH_S = 150
# A throttled daemon may refuse to start on the default budget, and then there would be nothing to measure.
THROTTLED_BUDGET_MS = 500
DEFAULTS = {"latency_budget_ms": 50, "event_expiry_s": 5, "status_interval_s": 10}


def bundle_of_a_hundred(voices: Path, work: Path) -> Path:
    """The enrolled people, made up to a hundred with the background speakers who have the most audio."""
    people = sorted((voices / "clean/enroll").iterdir())
    others = sorted((voices / "background").iterdir(), key=lambda one: -sum(f.stat().st_size for f in audio_files(one)))
    for person in (people + others)[:PEOPLE]:
        (work / "voices" / person.name).mkdir(parents=True)
        for file in audio_files(person):
            (work / "voices" / person.name / file.name).symlink_to(file.resolve())
    build(work / "voices", work / "hundred.evp")
    return work / "hundred.evp"


@contextmanager
def busy(cores: Iterable[int]) -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    loads = [subprocess.Popen(["taskset", "--cpu-list", str(core), *spin]) for core in cores]
    try:
        yield
    finally:
        for load in loads:
            load.kill()
            load.wait()


@contextmanager
def a_tenth_of_a_core(site: Site, core: int) -> Iterator[None]:
    """At niceness 10, beside a busy loop on the same core, the scheduler's share is a tenth. Start-up is included."""
    with busy([core]):
        site.node.settings["latency_budget_ms"] = THROTTLED_BUDGET_MS
        restart(site, "taskset", "--cpu-list", str(core), "nice", "--adjustment=10")
        yield
    site.node.settings.update(DEFAULTS)


def restart(site: Site, *wrapper: str) -> float:
    """Returns the seconds from start to `online`."""
    site.node.stop()
    started_at = time.monotonic()
    site.node.start(*wrapper)
    return site.wait_for("online", started_at) - started_at


def cpu_percent(site: Site, seconds: float) -> str:
    processes = [site.node.process.pid, *site.node.capture_pids]
    before = [cpu_s(pid) for pid in processes]
    time.sleep(seconds)
    if site.node.capture_pids != processes[1:]:
        return "not measured: capture was restarted"
    daemon, capture = (100 * (cpu_s(pid) - start) / seconds for pid, start in zip(processes, before, strict=True))
    return f"{daemon + capture:.2f}% ({daemon:.2f} daemon, {capture:.2f} capture)"


def latency_row(site: Site, label: str, condition: AbstractContextManager, clips: list[Path], seconds: float) -> str:
    print(f"daemon: {label}", file=sys.stderr)
    since, queued_s = time.monotonic(), 0.0
    with condition:
        for clip in clips:
            if queued_s < seconds:
                speech = np.concatenate([read_audio(clip), pause(1.2)])
                site.microphone.say(speech)
                queued_s += len(speech) / SAMPLE_RATE
        cpu = cpu_percent(site, queued_s)
    latencies = np.array([message.json["latency_ms"] for message in site.observer.on("/event", since)])
    dropped_ms = site.status()["dropped_audio_ms"]
    percentiles = np.percentile(latencies, [50, 99, 100]) if len(latencies) else [np.nan] * 3
    figures = " | ".join(f"{value:.2f}" for value in percentiles)
    overruns = (latencies > DEFAULTS["latency_budget_ms"]).sum()
    return f"| {label} | {len(latencies)} | {figures} | {overruns} | {dropped_ms} | {cpu} |"


def run(voices: Path, work: Path, network: Path | None = None, *, speech_s: float = SPEECH_S) -> str:
    """Measures the default profile, so `network` is not used."""
    folder = Path(tempfile.mkdtemp(dir=work)).resolve()
    bundle = bundle_of_a_hundred(voices, folder)
    clips = audio_files(voices / "clean/visits")
    np.random.default_rng(0).shuffle(clips)
    audio = {"device": "testmic", "rate": 48000, "channels": 2}
    with running_site(folder, bundle, FifoMicrophone(folder, 48000, 2), audio=audio, **DEFAULTS) as site:
        starts = [restart(site) for _ in range(STARTS)]
        time.sleep(2)
        idle = cpu_percent(site, speech_s)
        status = site.status()
        daemon, (capture,) = site.node.process.pid, site.node.capture_pids
        costs = {
            f"start to `online`, warm cache, median of {STARTS}": f"{statistics.median(starts):.2f} s",
            f"share of a core on {speech_s:g} s of synthetic room noise": idle,
            "resident memory, daemon": f"{memory_mb(daemon):.0f} MB",
            "resident memory, capture process": f"{memory_mb(capture):.0f} MB "
            f"({memory_mb(capture, 'Anonymous'):.0f} MB besides shared libraries)",
            "people scored at the chosen effort": status["effort"]["people"],
        }
        cores = sorted(os.sched_getaffinity(0))
        conditions = {
            "quiet machine": nullcontext(),
            "other cores busy": busy(cores[1:]),
            f"a tenth of a core, budget {THROTTLED_BUDGET_MS} ms": a_tenth_of_a_core(site, cores[0]),
        }
        rows = [latency_row(site, label, condition, clips, speech_s) for label, condition in conditions.items()]
        build(voices / "clean/enroll", folder / "home.evp")
        restart(site)
        rows.append(
            latency_row(site, f"quiet machine, {site.status()['people']} people", nullcontext(), clips, speech_s)
        )
    return "\n".join(
        [
            f"| daemon, {status['people']} people, 48 kHz stereo | measured |\n|---|---|",
            *(f"| {name} | {value} |" for name, value in costs.items()),
            "\n| deciding block delivered to event handed to MQTT | events | p50, ms | p99, ms | max, ms "
            "| over 50 ms | audio dropped, ms | share of a core |\n|---|---|---|---|---|---|---|---|",
            *rows,
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voices", type=Path)
    parser.add_argument("--speech-s", type=float, default=SPEECH_S, help="seconds of real-time audio for each row")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        print(run(options.voices, Path(work), speech_s=options.speech_s))


if __name__ == "__main__":
    main()
