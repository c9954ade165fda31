"""What a decision says."""

from dataclasses import dataclass, field
from typing import Literal

Reason = Literal[
    "match",
    "no_speech",
    "too_short",
    "too_noisy",
    "clipped",
    "narrowband",
    "ambiguous",
    "no_match",
    "wrong_phrase",
    "no_bundle",
]


@dataclass(frozen=True)
class Result:
    """One decision. Times count from the first sample of the recording or stream."""

    speaker: str | None
    """The enrolled name, or None for unknown."""
    score: float
    """The natural log of how much likelier the speech is from the best person than from a stranger; 0 without any."""
    reason: Reason
    threshold: float = 0.0
    """The score that had to be passed."""
    speech_ms: int = 0
    start_s: float = 0.0
    end_s: float = 0.0
    """When the last frame of evidence ended."""
    scores: dict[str, float] = field(default_factory=dict)
    """The score of everyone who was scored."""
    candidate: str | None = None
    """The likeliest member, even when nobody is named; None without speech."""
    probability: float | None = None
    """The chance that it is the candidate, and not another member or a stranger."""
