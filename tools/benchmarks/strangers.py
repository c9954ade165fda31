"""How many strangers the streaming procedure admits at the default thresholds, by size of household."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from edge_vp import Recognizer
from edge_vp.parallel import each
from tools.benchmarks.common import CONDITION_NAMES, CONDITIONS, attempts, table
from tools.benchmarks.households import households

SECONDS = (1, 3, 9)
DRAWS = {1: 6, 2: 4, 5: 3, 26: 1}
NETWORK_DRAWS = {1: 1, 2: 1, 5: 1, 26: 1}


def named_in_stream(recognizer: Recognizer, clip: np.ndarray) -> set[str]:
    stream = recognizer.stream()
    return {result.speaker for result in stream.push(clip) + stream.flush() if result.speaker}


def granted(recognizer: Recognizer, clip: np.ndarray) -> str | None:
    check = recognizer.verification()
    return (check.push(clip) or check.finish()).speaker


def knock(recognizer: Recognizer, clips: list[np.ndarray], speakers: list[str]) -> np.ndarray:
    """Strangers' attempts, those admitted by events and by verify; members' attempts, and those named by events."""
    outside = np.array([speaker not in recognizer.names for speaker in speakers])
    names = each(lambda clip: named_in_stream(recognizer, clip), clips)
    admitted = [clips[i] for i in np.flatnonzero(outside) if names[i]]
    # Verify takes the same looks at a stricter rate, so it can only admit those whom events admit.
    verified = sum(granted(recognizer, clip) is not None for clip in admitted)
    hits = sum(speaker in found for speaker, found in zip(speakers, names, strict=True))
    return np.array([outside.sum(), len(admitted), verified, (~outside).sum(), hits])


def measure(voices: Path, network: Path | None, draws: dict[int, int]) -> list[list[str]]:
    pool, rows = households(voices, "default", network), []
    for size, count in draws.items():
        totals: dict[tuple[str, str, int], np.ndarray] = defaultdict(lambda: np.zeros(5, int))
        order = np.random.default_rng(size).permutation(len(pool.members("clean")))
        for chosen in order[: size * count].reshape(count, size):
            for room in ("clean", "hallway"):
                members = pool.members(room)
                recognizer = pool.everyone(room) if size == len(members) else pool.of([members[i] for i in chosen])
                for there, seconds in ((t, s) for here, t in CONDITIONS if here == room for s in SECONDS):
                    totals[room, there, seconds] += knock(recognizer, *attempts(voices, there, seconds))
        for name, condition in zip(CONDITION_NAMES, CONDITIONS, strict=True):
            found = np.array([totals[*condition, seconds] for seconds in SECONDS])
            events = " / ".join(f"{100 * row[1] / row[0]:.2f}" for row in found)
            hits = " / ".join(f"{100 * row[4] / row[3]:.0f}" for row in found)
            rows.append([str(size), name, events, f"{found[:, 2].sum()} of {found[:, 0].sum()}", hits])
    return rows


def run(voices: Path, work: Path, network: Path) -> str:
    lengths = " / ".join(map(str, SECONDS))
    header = [
        "people",
        "condition",
        f"strangers admitted, % at {lengths} s",
        "by verify",
        f"members named, % at {lengths} s",
    ]
    return table("Without a network", header, measure(voices, None, DRAWS)) + table(
        "With CAM++", header, measure(voices, network, NETWORK_DRAWS)
    )
