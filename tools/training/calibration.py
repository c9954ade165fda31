"""Fitting the calibration and the decision rule, on speakers whom the models have not heard."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from rich.progress import track
from scipy.special import expit

from edge_vp.bundle.schema import Background, DecisionRule, Rates
from edge_vp.embedding import embed
from edge_vp.embedding.network import Network
from edge_vp.models.calibration import Calibration, conditions
from edge_vp.recognition.quality import Quality
from edge_vp.recognition.scorer import Scorer
from edge_vp.recognition.scoring import make_scoring
from tools.trials.households import Attempt, Household, System, draw_households, events
from tools.trials.people import People

PRIOR = 0.02
"""Of a member, in the regression. A low one fits the scores near the thresholds best."""
_RIDGE = 1e-5
_LOOKS_S = {3: (1, 1.5, math.inf), 9: (5, math.inf)}
_PAIRS, _STREAMS = 500, 400
"""For each size and arrangement of household in each condition."""


class Condition(NamedTuple):
    group: str
    channel: str
    households: list[Household]
    attempts: list[Attempt]


class Pairs(NamedTuple):
    """Attempts against members."""

    terms: np.ndarray
    """(pairs, inputs * conditions)"""
    own: np.ndarray
    weights: np.ndarray


def calibrated(
    background: Background, network: Network | None, groups: Sequence[tuple[str, dict[str, People]]]
) -> Background:
    """`groups` has each group of speakers through each channel, the first being as they were recorded."""
    system, rng, found = System(background, network), np.random.default_rng(0), []
    for group, channels in track(groups, "Enrolling"):
        recorded = None
        for channel, people in channels.items():
            members = system.enroll(people)
            households = list(draw_households(rng, members, recorded))
            found.append(Condition(group, channel, households, system.attempts(people, list(_LOOKS_S))))
            recorded = recorded or members
    pairs = Pairs(
        *map(np.concatenate, zip(*(p for c in track(found, "Scoring") for p in _pairs(system, c)), strict=True))
    )
    weights = logistic_regression(pairs)
    rule = DecisionRule(0, _tail_slope(pairs.terms[~pairs.own] @ weights, pairs.weights[~pairs.own]))
    calibration = Calibration(weights.reshape(-1, len(conditions(1, 0))).astype(np.float32))
    system.background = replace(background, calibration=calibration, rule=rule)
    return replace(system.background, rule=replace(rule, offset=_offset(system, found)))


def _cells(condition: Condition) -> dict[tuple[str, int | None], list[Household]]:
    cells = defaultdict(list)
    for household in condition.households:
        cells[household.arrangement, household.size].append(household)
    return cells


def _pairs(system: System, condition: Condition) -> Iterator[Pairs]:
    """Every cell counts alike, but for the root of its number of members."""
    front_end, looks, rng = system.background.front_end, [], np.random.default_rng(0)
    for speaker, seconds, frames in condition.attempts:
        spoken = frames.spoken()
        for count in {round(min(look_s / front_end.hop_s, spoken.size)) for look_s in _LOOKS_S[seconds]} - {0}:
            quality, heard = Quality(front_end), spoken.take(slice(count))
            quality.add(heard)
            if not quality.fault():
                looks.append((speaker, embed(system.embedder, heard), conditions(quality.speech_s, quality.snr)))
    for households in _cells(condition).values() if looks else ():
        terms, own = [], []
        for people in (household.people for household in households):
            scoring, names = make_scoring(system.background, people), np.array([person.name for person in people])
            for speaker, embedding, factors in looks:
                if speaker in names or rng.random() < _PAIRS / len(households) / len(looks):
                    kept = (names == speaker) | (
                        rng.random() < _PAIRS / len(households) / len(looks) or speaker not in names
                    )
                    inputs = scoring.inputs(embedding, np.flatnonzero(kept))
                    terms.append((inputs[:, :, None] * np.float32(factors)).reshape(len(inputs), -1))
                    own.append(names[kept] == speaker)
        is_own, say = np.concatenate(own), math.sqrt(sum(len(household.people) for household in households))
        yield Pairs(np.concatenate(terms), is_own, say / np.where(is_own, is_own.sum(), (~is_own).sum()))


def logistic_regression(pairs: Pairs) -> np.ndarray:
    """Newton's method, with members and strangers weighted to PRIOR."""
    own, scale = pairs.own, np.sqrt(np.square(pairs.terms).mean(axis=0)) + 1e-6
    say = (
        pairs.weights * np.where(own, PRIOR / pairs.weights[own].sum(), (1 - PRIOR) / pairs.weights[~own].sum()) / PRIOR
    )
    terms, weights = (pairs.terms / scale).astype(np.float64), np.zeros(len(scale))
    for _ in range(50):
        chance = expit(terms @ weights + math.log(PRIOR / (1 - PRIOR)))
        curvature = (terms * (say * chance * (1 - chance))[:, None]).T @ terms + _RIDGE * np.eye(len(scale))
        step = np.linalg.solve(curvature, terms.T @ (say * (own - chance)) - _RIDGE * weights)
        weights += step / max(1, np.sqrt(step @ curvature @ step))
        if step @ curvature @ step < 1e-8:
            break
    return weights / scale


def _tail_slope(scores: np.ndarray, weights: np.ndarray) -> float:
    """How far the score must rise for e times fewer strangers to pass, from one in a hundred to one in 10,000."""
    low, high = np.quantile(scores, [1 - 1e-2, 1 - 1e-4], weights=weights, method="inverted_cdf")
    return float(high - low) / math.log(100)


class _Probe(Scorer):
    """Passes nobody, and notes the least offset that would still have passed nobody."""

    def watch(self) -> None:
        self._rule, self.rule, self.excess = self.rule, self, -math.inf
        self.floor, self.early_share = self._rule.floor, self._rule.early_share

    def threshold(self, rate: float, people: int) -> float:
        self._threshold = self._rule.threshold(rate, people)
        return math.inf

    def scores(self, embedding: np.ndarray, people: np.ndarray, speech_s: float, snr: float) -> np.ndarray:
        scores = super().scores(embedding, people, speech_s, snr)
        self.excess = max(self.excess, scores.max() - self._threshold)
        return scores


def _offset(system: System, found: Sequence[Condition]) -> float:
    """The least at which whole streams hold the stated rate in every slice of the conditions.

    The promise allows twice that rate in the worst condition, which is left for conditions that were not fitted.
    """
    excesses, rng = defaultdict(list), np.random.default_rng(0)
    for condition in track(found, "Streaming"):
        for (arrangement, size), households in _cells(condition).items():
            for people in (household.people for household in households):
                recognizer = system.recognizer(people)
                recognizer.scorer = probe = _Probe(recognizer.bundle, system.network)
                probe.embedder = system.embedder
                probe.watch()
                strangers = [attempt for attempt in condition.attempts if attempt.speaker not in recognizer.names]
                for index in rng.permutation(len(strangers))[: _STREAMS // len(households)]:
                    probe.excess, attempt = -math.inf, strangers[index]
                    events(recognizer, attempt.frames)
                    for key in condition.channel, condition.group, f"{size} people", f"{attempt.seconds} s":
                        excesses[arrangement, key].append(probe.excess)
    needed = {key: np.quantile(some, 1 - Rates().event) for key, some in excesses.items() if len(some) >= 2000}
    for key in sorted(needed, key=needed.get):
        print(f"offset {needed[key]:5.2f} for {len(excesses[key]):6} strangers' attempts: {', '.join(key)}")
    return float(max(needed.values()))
