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
_LEAST_ADMITTED = 8
"""A slice in which fewer strangers may pass is too small to measure."""
_STREAMS = 300
"""Strangers' attempts for each size and arrangement of household in each condition."""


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
    for number, (group, channels) in enumerate(track(groups, "Enrolling")):
        recorded, *others = members = [system.enroll(people) for people in channels.values()]
        elsewhere = [others[number % len(others)], *[recorded] * len(others)]
        for (channel, people), here, there in zip(channels.items(), members, elsewhere, strict=True):
            households = list(draw_households(rng, here, there))
            found.append(Condition(group, channel, households, system.attempts(people, list(_LOOKS_S))))
    by_group = defaultdict(list)
    for condition in track(found, "Scoring"):
        by_group[condition.group] += _pairs(system, condition)
    weights = logistic_regression(_joined([pairs for some in by_group.values() for pairs in some]))
    rule = DecisionRule(0, _tail_slope([_joined(some) for some in by_group.values() if some]))
    calibration = Calibration(weights.reshape(-1, len(conditions(1, 0))).astype(np.float32))
    system.background = replace(background, calibration=calibration, rule=rule)
    return replace(system.background, rule=replace(rule, offset=_offset(system, found)))


def _cells(condition: Condition) -> dict[tuple[str, int | None], list[Household]]:
    cells = defaultdict(list)
    for household in condition.households:
        cells[household.arrangement, household.size].append(household)
    return cells


def _pairs(system: System, condition: Condition) -> Iterator[Pairs]:
    """For those who enrolled at the listening microphone and for those who did not."""
    front_end, looks = system.background.front_end, []
    for speaker, seconds, frames in condition.attempts:
        spoken = frames.spoken()
        for count in {round(min(look_s / front_end.hop_s, spoken.size)) for look_s in _LOOKS_S[seconds]} - {0}:
            quality, heard = Quality(front_end), spoken.take(slice(count))
            quality.add(heard)
            if not quality.fault():
                looks.append((speaker, embed(system.embedder, heard), conditions(quality.speech_s, quality.snr)))
    for arrangement, size, people in condition.households if looks else ():
        if size is None and arrangement != "one":
            scoring, everyone = make_scoring(system.background, people), np.arange(len(people))
            terms = [np.multiply.outer(scoring.inputs(x, everyone), np.float32(factors)) for _, x, factors in looks]
            own = np.array([[speaker == person.name for person in people] for speaker, _, _ in looks]).ravel()
            # A condition counts by the root of its number of members.
            say = math.sqrt(len(people)) * (1 if arrangement == "all" else 0.5)
            yield Pairs(np.reshape(terms, (len(own), -1)), own, say / np.where(own, own.sum(), (~own).sum()))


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


def _joined(parts: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _tail_slope(groups: list[Pairs]) -> float:
    """How far the score must rise for e times fewer strangers to pass, from one in a hundred to one in 10,000.

    Each group is scored by a fit to the others, since the tail is longer for voices that the fit has not seen.
    """
    fits = (logistic_regression(_joined(groups[:i] + groups[i + 1 :])) for i in range(len(groups)))
    scores = np.concatenate([group.terms[~group.own] @ fit for group, fit in zip(groups, fits, strict=True)])
    weights = np.concatenate([group.weights[~group.own] for group in groups])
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
    """The least at which whole streams keep the promise here: the stated rate on average, and twice it at worst."""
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
                    for key in "", condition.channel, condition.group, f"{size} people", f"{attempt.seconds} s":
                        excesses[arrangement, key].append(probe.excess)
    rates, needed = Rates(), {}
    stricter = system.background.rule.slope * math.log(rates.event / rates.verify)
    for key, some in excesses.items():
        for use, rate, raised in ("events", rates.event, 0), ("verify", rates.verify, stricter):
            allowed = rate * (2 if key[1] else 1)
            if allowed * len(some) >= _LEAST_ADMITTED:
                needed[use, *key] = np.quantile(some, 1 - allowed) - raised
    for key in sorted(needed, key=needed.get)[-12:]:
        print(f"offset {needed[key]:5.2f} from {len(excesses[key[1:]]):6} strangers' attempts: {', '.join(key)}")
    return float(max(needed.values()))
