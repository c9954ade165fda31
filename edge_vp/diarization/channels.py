"""Channels or tracks that hold different people, as in a recorded call or with a microphone each."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from edge_vp.diarization.recording import LEVEL_FRAMES
from edge_vp.features.frontend import Frames

_APART_DB = 8.0
"""A channel that is louder than another by this much holds a sound of its own."""
_MOST_SHARED = 0.15
"""Of the speech on two channels, no more than this may be about as loud on both. Overlapping talk gives some."""
_FEWEST_STEPS = 12
_CONTEXT_STEPS, _OWN_SHARE = 15, 0.2


def separate_channels(power: np.ndarray, spoken: np.ndarray) -> list[int]:
    """The channels to diarize one by one, from (steps, channels) powers; none if the mix serves better."""
    power = power[: len(spoken) // LEVEL_FRAMES]
    power = power[spoken[::LEVEL_FRAMES][: len(power)]]
    if power.shape[1] < 2 or not len(power):
        return []
    # The stressed sounds, judged locally as people differ in level. Between them, noise and echoes are compared.
    total, ratio = power.sum(axis=1), 10 ** (_APART_DB / 10)
    power = power[total >= uniform_filter1d(total, _CONTEXT_STEPS)]
    present = ratio * power > power.max(axis=1, keepdims=True, initial=0)
    chosen: list[int] = []
    # The least busy first, so that a track with the mix of the others, or a copy, comes too late.
    for channel in np.argsort(present.sum(axis=0), kind="stable").tolist():
        own, covered = present[:, channel], present[:, chosen].any(axis=1)
        if (own & ~covered).sum() >= _FEWEST_STEPS and (own & covered).sum() <= own.sum() / 2:
            chosen.append(channel)
    holders = present[:, chosen].sum(axis=1)
    apart = len(chosen) > 1 and np.mean(holders > 1) <= _MOST_SHARED and np.mean(holders == 0) <= _MOST_SHARED / 5
    return sorted(chosen) if apart else []


def own_frames(power: np.ndarray) -> np.ndarray:
    """(frames, channels) where a channel's sound is its own, and not crosstalk from a louder one."""
    leads = power == power.max(axis=1, keepdims=True)
    power = power / ((power * leads).sum(axis=0) / np.maximum(leads.sum(axis=0), 1) + 1e-20)  # gains differ
    ranked = np.sort(power, axis=1)
    # Two who talk at once each stand out now and then, whereas crosstalk never does.
    stands_out = power > 10 ** (_APART_DB / 20) * ranked[:, -2:-1]
    audible = power > uniform_filter1d(ranked[:, -1:], _CONTEXT_STEPS, axis=0) / 1000
    often = uniform_filter1d((stands_out & audible).astype(np.float32), _CONTEXT_STEPS, axis=0) >= _OWN_SHARE
    loudest = uniform_filter1d(power, _CONTEXT_STEPS, axis=0).argmax(axis=1)
    return (often | (loudest[:, None] == np.arange(power.shape[1]))).repeat(LEVEL_FRAMES, axis=0)


def only_own(frames: Frames, own: np.ndarray) -> Frames:
    """`own` starts with these frames, and may end a little before them."""
    own = own[: frames.size]
    return frames._replace(speech=frames.speech & np.pad(own, (0, frames.size - len(own))))
