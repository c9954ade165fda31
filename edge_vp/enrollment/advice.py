"""What an owner can do about poor audio."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from edge_vp.features.frontend import Frames
from edge_vp.recognition.result import Reason

QUIETEST_SPEECH_DB = -45
LEAST_MARGIN_DB = 20
"""Between the loud parts of speech and the pauses."""
_MOST_LISTED = 5
MUTED = "unmute capture in `alsamixer`, or set audio.channel to the wired one"
LOUDER = "move closer, or raise the capture gain in `alsamixer`"

REMEDIES: dict[Reason, str] = {
    "no_speech": "check that the microphone hears the person talking",
    "too_short": "say a whole sentence",
    "too_noisy": "move closer, or switch off fans, music and television",
    "clipped": "move back, or lower the capture gain in `alsamixer`",
    "narrowband": "this is telephone-band audio, so use a microphone and a format of 16 kHz or more",
    "ambiguous": "two members score alike, so add recordings of both",
    "no_match": "add speech from the microphone and the place where they are heard, with `edge-vp enroll`",
}


class Levels(NamedTuple):
    """In dB below full scale."""

    speech_db: float | None
    noise_db: float

    @classmethod
    def of(cls, frames: Frames) -> Self:
        spoken = frames.level_db[frames.speech]
        speech_db = float(np.percentile(spoken, 90)) if len(spoken) else None
        return cls(speech_db, float(np.percentile(frames.level_db, 5)))

    @property
    def too_quiet(self) -> bool:
        return self.speech_db is not None and self.speech_db < QUIETEST_SPEECH_DB

    @property
    def noisy(self) -> bool:
        return self.speech_db is not None and self.speech_db - self.noise_db < LEAST_MARGIN_DB


def some_of(names: Sequence[str]) -> str:
    """A list that stays short."""
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f" and {more} more" * (more > 0)
