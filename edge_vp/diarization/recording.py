"""A meeting's audio, which can be gone through more than once without being held in memory."""

from collections.abc import Iterator
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import converted_blocks, mixed
from edge_vp.audio.files import MAX_FILE_HOURS, read_channels
from edge_vp.errors import AudioError
from edge_vp.features.encoder import LOOKAHEAD_FRAMES
from edge_vp.features.frontend import Frames, FrameStream, FrontEnd

Audio = str | PathLike[str] | ArrayLike
SECTION_FRAMES = 6000


class Recording:
    def __init__(self, audio: Audio, sample_rate: int | None = None) -> None:
        self._source = Path(audio) if isinstance(audio, str | PathLike) else np.atleast_1d(audio)
        if sample_rate is None and not isinstance(self._source, Path):
            raise AudioError("the samples have no rate; pass sample_rate")
        self._sample_rate = sample_rate or 0
        self.duration_s = 0.0
        """Known once the audio has been gone through."""
        self.warnings: list[str] = []

    def sections(self, front_end: FrontEnd) -> Iterator[Frames]:
        """SECTION_FRAMES at a time, with the front end's lag taken out: frame i starts i hops into the audio."""
        stream, hop = FrameStream(front_end), round(front_end.hop_s * SAMPLE_RATE)
        flush = np.zeros((LOOKAHEAD_FRAMES + 5) * hop, np.float32)
        pending: list[Frames] = []
        start, samples, given = LOOKAHEAD_FRAMES, -len(flush), 0
        for block in chain(self.blocks(), [flush]):
            pending.append(stream.push(block))
            samples += len(block)
            if block is not flush and sum(frames.size for frames in pending) >= start + SECTION_FRAMES:
                joined = Frames.join(pending)
                yield joined.take(slice(start, start + SECTION_FRAMES))
                pending, start, given = [joined.take(slice(start + SECTION_FRAMES, None))], 0, given + SECTION_FRAMES
        self.duration_s = samples / SAMPLE_RATE
        yield Frames.join(pending).take(slice(start, start + samples // hop - given))

    def blocks(self) -> Iterator[np.ndarray]:
        if isinstance(self._source, Path):
            return map(mixed, read_channels(self._source, self._warn))
        if len(self._source) > 3600 * MAX_FILE_HOURS * self._sample_rate > 0:
            raise AudioError(f"the samples are longer than the limit of {MAX_FILE_HOURS} hours; cut them into parts")
        return converted_blocks(self._source, self._sample_rate)

    def _warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
