"""Signs that an enrollment would put someone else's voice under a name. The owner can overrule them."""

from collections.abc import Sequence

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.embedding import embed
from edge_vp.enrollment.advice import REMEDIES
from edge_vp.errors import EnrollmentError
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.recognition.scorer import Scorer
from edge_vp.training.checks import holds_two_voices
from edge_vp.training.speech import find_speech

_LEAST_OWN_SCORE = -2.0
"""Below the threshold, since the speech most worth adding is speech that was missed."""


class Doubt(EnrollmentError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"{finding}; nothing was changed, and if you are sure, use --force")
        self.finding = finding


def check_name(name: str, names: Sequence[str]) -> None:
    """One voice under two names is named as neither, and stays in when one of them is removed."""
    twins = [other for other in names if other.casefold() == name.casefold()]
    if twins and name not in twins:
        raise Doubt(f"{name} differs only in case from {twins[0]}, who is enrolled")


def check_recording(recognizer: Recognizer, name: str, label: str, samples: np.ndarray) -> None:
    result = recognizer.identify(samples, SAMPLE_RATE, all_scores=True)
    if result.reason not in ("match", "no_match", "ambiguous"):
        raise Doubt(f"{label} cannot be compared with {name} ({result.reason}: {REMEDIES[result.reason]})")
    if result.speaker not in (None, name):
        raise Doubt(f"{label} sounds like {result.speaker}, who would then pass as {name}")
    if result.scores[name] < _LEAST_OWN_SCORE:
        raise Doubt(f"{label} does not sound like {name}, and whoever speaks in it would pass as them")


def check_one_voice(scorer: Scorer, name: str, recordings: Sequence[np.ndarray]) -> None:
    pieces = find_speech(scorer.front_end, recordings).pieces
    if holds_two_voices(scorer.bundle.background, [embed(scorer.embedder, piece) for piece in pieces]):
        raise Doubt(f"the recordings of {name} seem to hold two people, and both would pass")
