"""Fitting the calibration, on speakers whom the models have not heard."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from rich.progress import track
from scipy.special import expit

from edge_vp.bundle.schema import Background
from edge_vp.embedding import embed
from edge_vp.embedding.network import Network
from edge_vp.models.calibration import Calibration, conditions
from edge_vp.recognition.quality import Quality
from edge_vp.recognition.scoring import make_scoring
from tools.training.rule import Condition, fit_rule
from tools.trials.households import System, draw_households
from tools.trials.people import People

PRIOR = 0.02
"""Of a member, in the regression. A low one fits the scores near the thresholds best."""
_RIDGE = 1e-5
_LOOKS_S = {3: (1, 1.5, math.inf), 9: (5, math.inf)}
_SIZES = (1, 2, 4, 9, None)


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
            households = list(draw_households(rng, here, there, _SIZES))
            found.append(Condition(group, channel, households, system.attempts(people, list(_LOOKS_S))))
    parts = [pairs for condition in track(found, "Scoring") for pairs in _pairs(system, condition)]
    weights = logistic_regression(Pairs(*map(np.concatenate, zip(*parts, strict=True))))
    calibration = Calibration(weights.reshape(-1, len(conditions(1, 0))).astype(np.float32))
    system.background = replace(background, calibration=calibration)
    return replace(system.background, rule=fit_rule(system, found))


def _pairs(system: System, condition: Condition) -> Iterator[Pairs]:
    """For those who enrolled at the listening microphone and for those who did not."""
    front_end, looks = system.background.front_end, []
    for speaker, seconds, frames in condition.attempts:
        spoken = frames.spoken()
        for count in {round(min(look_s / front_end.hop_s, spoken.size)) for look_s in _LOOKS_S[seconds]} - {0}:
            quality, heard = Quality(front_end), spoken.take(slice(count))
            quality.add(heard)
            if not quality.fault():
                looks.append((speaker, embed(system.plain, heard), conditions(quality.speech_s, quality.snr)))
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
