"""The five trials beside the peers, at thresholds chosen after the fact, and how well `candidate` guesses."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from edge_vp.evaluation.figures import equal_error_rate, hits_at
from edge_vp.models.vectors import unit
from edge_vp.recognition.decision import STRANGER_PRIOR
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


def guesses(system: System, people: People, seconds: float) -> np.ndarray:
    """Rows of: whether a member spoke, whether the candidate is right, and its probability.

    The households are of four, and strangers make the share of attempts that the probability assumes.
    """
    members, attempts, rng, found = system.enroll(people), people.attempts(seconds), np.random.default_rng(0), []
    for household in chain.from_iterable(draw_households(rng, members, None, [4]) for _ in range(3)):
        recognizer = system.recognizer(household.people)
        is_member = np.array([name in recognizer.names for name, _ in attempts])
        count = round(is_member.sum() * STRANGER_PRIOR / (1 - STRANGER_PRIOR))
        for index in (*np.flatnonzero(is_member), *rng.choice(np.flatnonzero(~is_member), count)):
            result = recognizer.identify(attempts[index][1], 16000)
            found.append((is_member[index], result.candidate == attempts[index][0], result.probability or 0))
    return np.transpose(found)


def candidate_row(label: str, found: np.ndarray) -> list[str]:
    is_member, right, stated = found
    bands = [np.digitize(stated, _BANDS) == band for band in range(1, len(_BANDS))]
    cells = [f"{stated[b].mean():.0%} / {right[b].mean():.0%} of {b.sum()}" if b.any() else "" for b in bands]
    return [label, f"{right[is_member > 0].mean():.1%}", *cells]


def run(voices: Path, work: Path, network: Path) -> str:
    five, rows, candidates = list(trials(voices)), [], []
    for label, system in chain([("paper profile", System(shipped_background("paper")))], systems(work, network)):
        rows.append(row(f"edge-vp, {label}", [score_matrix(system, people) for people in five]))
        if system.background.profile == "default":
            candidates.append(candidate_row(label, guesses(system, five[1], 1.5)))
    for label, embed in ("sherpa-onnx with CAM++", Sherpa(network)), ("Resemblyzer", resemblyzer()):
        rows.append(row(label, [peer_matrix(embed, people) for people in five]))
    header = ["system", "right, of members' attempts", *(f"stated / right, from {low:g}" for low in _BANDS[:-1])]
    return table("EER / hits at 1% false accepts, in percent", ["system", *TRIALS, "mean"], rows) + table(
        "The candidate among four, in the hallway at 1.5 s", header, candidates
    )
