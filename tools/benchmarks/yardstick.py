"""What a user gets at the shipped thresholds: strangers admitted and members named, in every condition."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tools.benchmarks.common import table
from tools.benchmarks.systems import systems
from tools.training.corpus import Corpus
from tools.trials.households import SIZES, System
from tools.trials.yardstick import (
    LENGTHS_S,
    TRIALS,
    Condition,
    Counts,
    all_conditions,
    measure,
    named_in_trials,
    pooled,
    share,
)

_HARDEST = ("cheap", "mp3", "g711", "room 4")
_DIGITS = {"admitted": 2, "granted": 3, "named": 0, "verified": 0, "misnamed": 2}


def _cells(count: Counter) -> list[str]:
    return [f"{count['strangers']:,}", *(f"{100 * share(count, what):.{n}f}" for what, n in _DIGITS.items())]


def tables(label: str, counts: Counts) -> str:
    named = [
        [size or "everyone", f"{seconds:g} s", *(f"{x:.0%}" for x in (*shares, np.mean(shares)))]
        for size in SIZES
        for seconds in LENGTHS_S
        if (shares := named_in_trials(counts, size, seconds))
    ]
    slices = {
        "everything": lambda cell: "everything",
        "size": lambda cell: f"household of {cell.size or 'everyone'}",
        "length": lambda cell: f"{cell.seconds:g} s",
        "arrangement": lambda cell: f"{cell.arrangement} enrolled there",
        "condition": lambda cell: f"{cell.condition}: {cell.arrangement}",
    }
    rows = [[name, *_cells(count)] for key in slices.values() for name, count in pooled(counts, key).items()]
    header = ["slice", "strangers", *(f"{what} %" for what in _DIGITS)]
    return table(f"Members named, {label}", ["household", "attempt", *TRIALS, "mean"], named) + table(
        f"Every slice, {label}", header, rows
    )


def conditions_for(system: System, conditions: Iterable[Condition]) -> Iterator[Condition]:
    """A network is slow, so it is spared the channels that trouble the default least."""
    return (c for c in conditions if not system.network or ", " not in c.name or c.name.endswith(_HARDEST))


def run(voices: Path, work: Path, network: Path, corpus: Corpus) -> str:
    return "".join(
        tables(label, measure(system, conditions_for(system, all_conditions(corpus))))
        for label, system in systems(work, network)
    )
