"""What `edge-vp run` costs, from real ALSA to real Mosquitto: `python -m tools.benchmarks.daemon VOICES`

VOICES has `background/<speaker>/`, `clean/enroll/<speaker>/` and `clean/visits/<speaker>/`. Takes about ten minutes.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np
from edge_vp.training.builder import build

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from tests.support.alsa import FifoMicrophone
from tests.support.node import cpu_s, memory_mb
from tests.support.site import Site, running_site
from tests.support.speech import pause

PEOPLE = 100
STARTS = 5
IDLE_S = 60
SPEECH_S = 180
THROTTLE_PERIOD_S = 0.01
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
def other_cores_busy() -> Iterator[None]:
    count = max(1, len(os.sched_getaffinity(0)) - 1)
    loads = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for load in loads:
            load.kill()
            load.wait()


@contextmanager
def a_tenth_of_a_core(site: Site) -> Iterator[None]:
    """Lets the daemon run for 1 ms in every 10. The start-up timing, which chose the effort, was not throttled."""
    done = threading.Event()

    def throttle() -> None:
        while not done.is_set():
            resumed_at = time.monotonic()
            site.node.process.send_signal(signal.SIGCONT)
            time.sleep(THROTTLE_PERIOD_S / 10)
            site.node.process.send_signal(signal.SIGSTOP)
            time.sleep(9 * (time.monotonic() - resumed_at))
        site.node.process.send_signal(signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def start_time_s(site: Site) -> float:
    site.node.stop()
    started_at = time.monotonic()
    site.node.start()
    return site.wait_for("online", started_at) - started_at


def cpu_percent(site: Site, seconds: float) -> str:
    processes = [site.node.process.pid, *site.node.capture_pids]
    before = [cpu_s(pid) for pid in processes]
    time.sleep(seconds)
    daemon, capture = (100 * (cpu_s(pid) - start) / seconds for pid, start in zip(processes, before, strict=True))
    return f"{daemon + capture:.2f}% ({daemon:.2f} daemon, {capture:.2f} capture)"


def latency_row(site: Site, label: str, condition: AbstractContextManager, clips: list[Path], seconds: float) -> str:
    since, queued_s = time.monotonic(), 0.0
    with condition:
        for clip in clips:
            if queued_s < seconds:
                speech = np.concatenate([read_audio(clip), pause(1.2)])
                site.microphone.say(speech)
                queued_s += len(speech) / SAMPLE_RATE
        cpu = cpu_percent(site, queued_s)
    latencies = np.array([message.json["latency_ms"] for message in site.observer.on("/event", since)])
    figures = " | ".join(f"{value:.2f}" for value in np.percentile(latencies, [50, 99, 100]))
    return f"| {label} | {len(latencies)} | {figures} | {(latencies > DEFAULTS['latency_budget_ms']).sum()} | {cpu} |"


def run(voices: Path, work: Path, speech_s: float = SPEECH_S) -> str:
    folder = Path(tempfile.mkdtemp(dir=work)).resolve()
    bundle = bundle_of_a_hundred(voices, folder)
    clips = audio_files(voices / "clean/visits")
    np.random.default_rng(0).shuffle(clips)
    audio = {"device": "testmic", "rate": 48000, "channels": 2}
    with running_site(folder, bundle, FifoMicrophone(folder, 48000, 2), audio=audio, **DEFAULTS) as site:
        starts = [start_time_s(site) for _ in range(STARTS)]
        time.sleep(2)
        idle = cpu_percent(site, IDLE_S)
        conditions = {
            "quiet machine": nullcontext(),
            "other cores busy": other_cores_busy(),
            "a tenth of a core": a_tenth_of_a_core(site),
        }
        rows = [latency_row(site, label, condition, clips, speech_s) for label, condition in conditions.items()]
        status = site.status()
        daemon, (capture,) = site.node.process.pid, site.node.capture_pids
        costs = {
            f"start to `online`, warm cache, median of {STARTS}": f"{statistics.median(starts):.2f} s",
            f"share of a core on {IDLE_S} s of synthetic room noise": idle,
            "resident memory, daemon": f"{memory_mb(daemon):.0f} MB",
            "resident memory, capture process": f"{memory_mb(capture):.0f} MB "
            f"({memory_mb(capture, 'Anonymous'):.0f} MB besides shared libraries)",
            "people scored at the chosen effort": status["effort"]["people"],
            "audio dropped": f"{status['dropped_audio_ms']} ms",
        }
    return "\n".join(
        [
            f"| daemon, {status['people']} people, 48 kHz stereo | measured |\n|---|---|",
            *(f"| {name} | {value} |" for name, value in costs.items()),
            "\n| deciding block delivered to event handed to MQTT | events | p50, ms | p99, ms | max, ms "
            "| overruns | share of a core |\n|---|---|---|---|---|---|---|",
            *rows,
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voices", type=Path)
    parser.add_argument("--speech-s", type=float, default=SPEECH_S, help="real-time speech for each latency row")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        print(run(options.voices, Path(work), options.speech_s))


if __name__ == "__main__":
    main()
