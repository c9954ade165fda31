"""Decoys: a person's own speech at other speeds, equalised back to their long-term spectrum.

A decoy is another voice with the same microphone, room and language, so it shows what a stranger would share.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from edge_vp.features.frontend import Frames, FrontEnd
from edge_vp.features.spectrum import SILENT_POWER, band_centres, mel_power
from edge_vp.training.augmentation import at_speed

SPEEDS = (0.8, 1.14, 0.88, 1.25)
_ENVELOPE_HZ = 130
"""Detail finer than this is pitch."""
_MOST_GAIN = 1000
"""Slowed speech has nothing in its top bands, and no gain would bring it back."""


@cache
def envelope(bands: int) -> np.ndarray:
    """(bands, bands) weights that smooth the harmonics out of a spectrum."""
    hz = band_centres(bands)
    weights = np.exp(-0.5 * ((hz[:, None] - hz) / _ENVELOPE_HZ) ** 2)
    return (weights / weights.sum(axis=0)).astype(np.float32)


def decoys(front_end: FrontEnd, pieces: Sequence[np.ndarray], count: int) -> list[Frames]:
    """From pieces of speech without pauses, taken evenly and at each speed in turn."""
    return [_decoy(front_end, pieces[i * len(pieces) // count], SPEEDS[i % len(SPEEDS)]) for i in range(count)]


def _decoy(front_end: FrontEnd, samples: np.ndarray, speed: float) -> Frames:
    own, moved = mel_power(samples, front_end.spectrum), mel_power(at_speed(samples, speed), front_end.spectrum)
    gap = np.log(own + SILENT_POWER).mean(axis=0) - np.log(moved + SILENT_POWER).mean(axis=0)
    gain = np.minimum(np.exp(gap @ envelope(len(gap))), _MOST_GAIN)
    return front_end.frames_of_speech(moved[: len(own)] * gain)
