"""A meeting's audio, which can be gone through more than once without being held in memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import converted_channels, mixed
from edge_vp.audio.files import MAX_FILE_HOURS, read_channels
from edge_vp.diarization import FRAME_S
from edge_vp.errors import AudioError
from edge_vp.features.detector import LOOKAHEAD_FRAMES
from edge_vp.features.frontend import Frames, FrameStream, FrontEnd

Audio = str | PathLike[str] | ArrayLike
SECTION_FRAMES = 6000
LEVEL_FRAMES = 4


class Recording:
    def __init__(self, audio: Audio, sample_rate: int | None = None) -> None:
        self._source = Path(audio) if isinstance(audio, str | PathLike) else np.atleast_1d(audio)
        if sample_rate is None and not isinstance(self._source, Path):
            raise AudioError("the samples have no rate; pass sample_rate")
        self._sample_rate = sample_rate or 0
        self.warnings: list[str] = []
        self.duration_s = 0.0
        self.power = np.empty((0, 1), np.float32)
        """(steps, channels) a step for LEVEL_FRAMES frames. Like the duration, it is known after the mix was read."""

    def sections(self, front_end: FrontEnd) -> Iterator[Frames]:
        """Of the mix, SECTION_FRAMES at a time, with the front end's lag taken out: frame i starts i hops in."""
        return _sections(self.blocks(), front_end)

    def channel_sections(self, front_end: FrontEnd, channels: Sequence[int]) -> Iterator[tuple[Frames, ...]]:
        """The same for each of these channels, in one pass."""

        def sections(blocks: Iterable[np.ndarray], channel: int) -> Iterator[Frames]:
            return _sections((np.ascontiguousarray(block[:, channel]) for block in blocks), front_end)

        return zip(*map(sections, tee(self._channels(), len(channels)), channels), strict=True)

    def blocks(self) -> Iterator[np.ndarray]:
        """The mix, as 16 kHz mono."""
        step, samples = round(LEVEL_FRAMES * FRAME_S * SAMPLE_RATE), 0
        powers, rest = [], None
        for block in self._channels():
            yield mixed(block)
            samples += len(block)
            rest = block if rest is None else np.concatenate((rest, block))
            steps = rest[: len(rest) // step * step].T.reshape(rest.shape[1], len(rest) // step, step)
            powers.append(np.ascontiguousarray(steps).var(axis=2).T)
            rest = rest[len(rest) // step * step :]
        self.duration_s = samples / SAMPLE_RATE
        self.power = np.concatenate(powers or [self.power])

    def _channels(self) -> Iterator[np.ndarray]:
        if isinstance(self._source, Path):
            return read_channels(self._source, self._warn)
        if len(self._source) > 3600 * MAX_FILE_HOURS * self._sample_rate > 0:
            raise AudioError(f"the samples are longer than the limit of {MAX_FILE_HOURS} hours; cut them into parts")
        return converted_channels(self._source, self._sample_rate)

    def _warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def _sections(blocks: Iterable[np.ndarray], front_end: FrontEnd) -> Iterator[Frames]:
    stream, hop = FrameStream(front_end), round(front_end.hop_s * SAMPLE_RATE)
    pending: list[Frames] = []
    start, samples, given = LOOKAHEAD_FRAMES, 0, 0
    for block in blocks:
        pending.append(stream.push(block))
        samples += len(block)
        if sum(frames.size for frames in pending) >= start + SECTION_FRAMES:
            joined = Frames.join(pending)
            yield joined.take(slice(start, start + SECTION_FRAMES))
            pending, start, given = [joined.take(slice(start + SECTION_FRAMES, None))], 0, given + SECTION_FRAMES
    pending.append(stream.push(np.zeros((LOOKAHEAD_FRAMES + 5) * hop, np.float32)))
    yield Frames.join(pending).take(slice(start, start + samples // hop - given))
