"""What a decision says."""

from dataclasses import dataclass, field
from typing import Literal

Reason = Literal["match", "no_speech", "too_short", "too_noisy", "clipped", "narrowband", "ambiguous", "no_match"]


@dataclass(frozen=True)
class Result:
    """One decision. Times count from the first sample of the recording or stream."""

    speaker: str | None
    """The enrolled name, or None for unknown."""
    score: float
    """The best person's score, in standard deviations above a stranger's; 0 when there was nothing to score."""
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
    """The chance that it is the candidate, if it is one of the members."""
