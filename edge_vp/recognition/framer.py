"""Samples in any form to frames. Work on a long block costs little more than on a short one, so audio can be held."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import Converter
from edge_vp.features.frontend import BLOCK_SAMPLES, Frames, FrameStream, FrontEnd

Heard = Iterator[tuple[Frames, int]]
"""Blocks of frames, each with the number of its first frame."""
_HALF_MADE_FRAMES = 2
"""The front end may already have all but one sample of its next pair of frames."""


class Framer:
    def __init__(self, front_end: FrontEnd, sample_rate: int) -> None:
        self.front_end = FrameStream(front_end)
        self.frames = 0
        self._converter = Converter(sample_rate)
        self._hop = round(front_end.hop_s * SAMPLE_RATE)
        self._held: list[np.ndarray] = []
        self._held_samples = 0

    def push(self, samples: ArrayLike, *, needed_at: int = 0, last: bool = False) -> Heard:
        """Nothing comes until another block like this one could complete `needed_at` frames.

        The block that does complete them is then worked on alone, so holding audio adds nothing to latency.
        """
        mono = self._converter.push(samples, last=last)
        self._held_samples += len(mono)
        if len(mono) < self.samples_before(needed_at):
            if len(mono):
                self._held.append(mono.copy())  # the caller may reuse its buffer
            return iter(())
        self._held.append(mono)
        return self.release()

    def samples_before(self, frames: int) -> int:
        """With fewer than this many more samples, there cannot be that many frames."""
        return (frames - self.frames - _HALF_MADE_FRAMES) * self._hop - self._held_samples

    def release(self) -> Heard:
        """The frames of all that is held."""
        held, self._held, self._held_samples = self._held, [], 0
        return self._frames_of(held[0] if len(held) == 1 else np.concatenate(held)) if held else iter(())

    def _frames_of(self, mono: np.ndarray) -> Heard:
        for start in range(0, len(mono), BLOCK_SAMPLES):
            frames = self.front_end.push(mono[start : start + BLOCK_SAMPLES])
            self.frames += frames.size
            yield frames, self.frames - frames.size
