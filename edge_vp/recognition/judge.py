"""The decision policy: who, if anyone, an attempt's evidence names."""

import math

import numpy as np

from edge_vp.bundle.schema import Bundle
from edge_vp.recognition.evidence import Evidence
from edge_vp.recognition.result import Reason, Result
from edge_vp.recognition.scoring import make_scorer
from edge_vp.recognition.shortlist import Effort, shortlist
from edge_vp.recognition.summaries import Summariser

DEFAULT_PEOPLE = 128
EARLY_SHARE = 0.25
"""A look before the end of an attempt has this share of the false-accept rate."""
_LEAD = 0.5
"""How many standard deviations the winner must be ahead of another who also passes."""


def threshold_for(rate: float, people: int) -> float:
    """The score that a stranger passes with at most this probability, against any of this many people.

    Some strangers simply sound like a member, so the tail is exponential, not Gaussian.
    """
    return 0.65 + 0.46 * math.log(people / rate)


class Judge:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.names = tuple(person.name for person in bundle.people)
        self.summariser = Summariser(bundle.background)
        self.effort = Effort(len(self.names) if self.summariser.network else min(len(self.names), DEFAULT_PEOPLE))
        self._scorer = make_scorer(bundle.background, bundle.people, bundle.galleries)

    def scores(self, summary: np.ndarray, people: np.ndarray, speech_s: float, clarity: float = math.inf) -> np.ndarray:
        """In standard deviations above what a stranger scores here with as much speech, as clearly heard."""
        if not self.names:
            return np.empty(0)
        calibration = self.bundle.calibration
        mean = np.interp(speech_s, calibration.speech_s, calibration.stranger_means)
        spread = np.interp(speech_s, calibration.speech_s, calibration.stranger_spreads)
        noise = calibration.noise
        noisiness = (noise.enrolled_clarity - clarity) / max(noise.enrolled_clarity - noise.noisy_clarity, 0.5)
        noisiness = min(max(noisiness, 0), 1)
        mean, spread = mean + noisiness * noise.shift * spread, spread * (1 + noisiness * (noise.scale - 1))
        return (self._scorer.scores(summary, people) - mean) / spread

    def decide(
        self,
        evidence: Evidence,
        rate: float,
        *,
        claim: int | None = None,
        everyone: bool = False,
        also: int | None = None,
    ) -> Result:
        """Judge at a false-accept rate. A `claim` tests that person alone; `also` is scored even if not shortlisted."""
        speech_s, fault = evidence.quality.speech_s, evidence.quality.fault()
        speech_ms, times = round(1000 * speech_s), (evidence.start_s, evidence.end_s)
        if not self.names:
            return Result(None, 0.0, fault or "no_match", 0.0, speech_ms, *times)
        threshold = threshold_for(rate, len(self.names) if claim is None else 1)
        if not evidence.quality.frames or (fault and not everyone):
            return Result(None, 0.0, fault or "no_speech", threshold, speech_ms, *times)
        summary = evidence.summary()
        effort = Effort(len(self.names)) if everyone else self.effort
        people = shortlist(self.bundle, summary, effort)
        for extra in (claim, also):
            if extra is not None and extra not in people:
                people = np.append(people, extra)
        scores = self.scores(summary, people, speech_s, evidence.quality.clarity)
        # Even a claim is weighed against the household: a member must not pass as another.
        best = int(scores.argmax() if claim is None else np.flatnonzero(people == claim)[0])
        listed = scores.tolist()
        score, rival = listed[best], max(listed[:best] + listed[best + 1 :], default=-math.inf)
        reason: Reason = "match"
        if fault or not score > threshold:
            reason = fault or "no_match"
        elif rival > max(threshold, score - _LEAD):
            reason = "ambiguous"
        by_name = dict(zip([self.names[person] for person in people.tolist()], listed, strict=True))
        speaker = self.names[people[best]] if reason == "match" else None
        return Result(speaker, score, reason, threshold, speech_ms, *times, by_name)
