"""The five trials beside the peers, at thresholds chosen after the fact, and how well `candidate` guesses."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from edge_vp import Result
from edge_vp.evaluation.figures import equal_error_rate, hits_at
from edge_vp.models.vectors import unit
from edge_vp.training.background import shipped_background
from tools.benchmarks.common import indices, table
from tools.benchmarks.peers import Embed, Sherpa, enrolled, resemblyzer
from tools.benchmarks.systems import systems
from tools.trials.households import System, draw_households
from tools.trials.people import People
from tools.trials.yardstick import TRIALS, trial_conditions

_UNSCORED = -100.0
_BANDS = (0, 0.5, 0.7, 0.9, 0.99, 1.01)


def trials(voices: Path) -> Iterator[People]:
    conditions = {condition.name: condition for condition in trial_conditions(voices)}
    for name, arrangement in TRIALS.values():
        _, heard, elsewhere = conditions[name]
        yield People((heard if arrangement == "all" else elsewhere).enrollments, heard.clips)


def score_matrix(system: System, people: People) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's scores for each attempt, and whose it is."""
    recognizer, (speakers, clips) = (
        system.recognizer(system.enroll(people).values()),
        zip(*people.attempts(3), strict=True),
    )
    results = (recognizer.identify(clip, 16000, all_scores=True) for clip in clips)
    scores = [[result.scores.get(name, _UNSCORED) for name in recognizer.names] for result in results]
    return np.array(scores), indices(speakers, recognizer.names)


def peer_matrix(embed: Embed, people: People) -> tuple[np.ndarray, np.ndarray]:
    speakers, clips = zip(*people.attempts(3), strict=True)
    scores = unit(np.array([embed(clip) for clip in clips])) @ enrolled(embed, people.enrollments).T
    return scores, indices(speakers, list(people.enrollments))


def row(label: str, matrices: list[tuple[np.ndarray, np.ndarray]]) -> list[str]:
    figures = np.array([(equal_error_rate(*matrix), hits_at(*matrix, 0.01)) for matrix in matrices])
    return [label, *(f"{100 * eer:.1f} / {100 * hits:.0f}" for eer, hits in (*figures, figures.mean(axis=0)))]


def guesses(system: System, people: People, seconds: float) -> list[tuple[bool, Result]]:
    """Whether the candidate is right, for members of several households of four."""
    members, rng, found = system.enroll(people), np.random.default_rng(0), []
    for household in chain.from_iterable(draw_households(rng, members, None) for _ in range(3)):
        if household.size == 4:
            recognizer = system.recognizer(household.people)
            own = [(name, clip) for name, clip in people.attempts(seconds) if name in recognizer.names]
            found += [((result := recognizer.identify(clip, 16000)).candidate == name, result) for name, clip in own]
    return found


def candidate_row(label: str, found: list[tuple[bool, Result]]) -> list[str]:
    right, stated = np.array([(right, result.probability or 0) for right, result in found]).T
    bands = [np.digitize(stated, _BANDS) == band for band in range(1, len(_BANDS))]
    cells = [f"{stated[b].mean():.0%} / {right[b].mean():.0%} of {b.sum()}" if b.any() else "" for b in bands]
    return [label, f"{right.mean():.1%}", f"{stated.mean():.1%}", *cells]


def run(voices: Path, work: Path, network: Path) -> str:
    five, rows, candidates = list(trials(voices)), [], []
    for label, system in chain([("paper profile", System(shipped_background("paper")))], systems(work, network)):
        rows.append(row(f"edge-vp, {label}", [score_matrix(system, people) for people in five]))
        if system.background.profile == "default":
            candidates.append(candidate_row(label, guesses(system, five[1], 1.5)))
    for label, embed in ("sherpa-onnx with CAM++", Sherpa(network)), ("Resemblyzer", resemblyzer()):
        rows.append(row(label, [peer_matrix(embed, people) for people in five]))
    header = ["system", "right", "stated", *(f"stated / right, from {low:g}" for low in _BANDS[:-1])]
    return table("EER / hits at 1% false accepts, in percent", ["system", *TRIALS, "mean"], rows) + table(
        "The candidate among four, in the hallway at 1.5 s", header, candidates
    )
