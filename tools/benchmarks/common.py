"""The door trial's audio, timing and Markdown tables."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_vp.audio.files import audio_files, read_audio

Recordings = dict[str, list[np.ndarray]]


@cache
def recordings(folder: Path) -> Recordings:
    return {person.name: [read_audio(file) for file in audio_files(person)] for person in sorted(folder.iterdir())}


def attempts(voices: Path, room: str, seconds: int = 3) -> tuple[list[np.ndarray], list[str]]:
    """Visits and strangers, and who each is. The 3 s clips are cut short, or one speaker's are joined."""
    clips, speakers, joined = [], [], max(1, seconds // 3)
    for name, own in (recordings(voices / room / "visits") | recordings(voices / room / "strangers")).items():
        for first in range(0, len(own) - joined + 1, joined):
            clips.append(np.concatenate(own[first : first + joined])[: 16000 * seconds])
            speakers.append(name)
    return clips, speakers


def indices(speakers: Sequence[str], members: Sequence[str]) -> np.ndarray:
    return np.array([members.index(name) if name in members else -1 for name in speakers])


def cpu_ms(contenders: dict[str, Callable[[Any], Any]], inputs: Sequence[Any], rounds: int = 3) -> dict[str, float]:
    """CPU time an input: the median of rounds that take turns, so that a busy spell cannot favour anyone."""
    costs: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            work(inputs[0])
            started = time.process_time()
            for item in inputs:
                work(item)
            costs[name].append(1000 * (time.process_time() - started) / len(inputs))
    return {name: float(np.median(values)) for name, values in costs.items()}


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def run_command(*arguments: object) -> Usage:
    """Run `edge-vp` through a small go-between, because a child's peak starts at the size of its parent."""
    report = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command, started = [Path(sys.executable).with_name("edge-vp"), *map(str, arguments)], time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", report, *command], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    cpu_s, peak_kb = map(float, done.stdout.split())
    return Usage(time.perf_counter() - started, cpu_s, peak_kb / 1024)


def table(title: str, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) + "\n"
