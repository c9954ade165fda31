"""One audio track of a file, decoded to 16 kHz on the container's clock."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import Converter, in_phase
from edge_vp.errors import AudioError

BLOCK_SAMPLES = 1 << 16
_JITTER_S = 0.1
"""Timestamps are rounded and codecs have delays, so a smaller gap is not one."""
_JUMP_S = 1.0
_ESTIMATED_LENGTH = ("mp3", "aac", "ac3", "eac3", "amr", "asf", "mpeg", "mpegts")


class _Run(NamedTuple):
    """Frames of one format that follow each other without a gap."""

    silence_s: float
    """All that was left out before them."""
    rate: int
    layout: str
    sample_format: str


def track_blocks(
    container: InputContainer, track: av.AudioStream, channels: int, lost: Callable[[float], None]
) -> Iterator[np.ndarray]:
    """Blocks of shape (n, channels); one channel is the mix. `lost` is told the times at which sound is missing."""
    filled = 0
    for run, frames in groupby(_placed_frames(container, track, lost), key=lambda placed: placed[0]):
        while (missing := min(round(run.silence_s * SAMPLE_RATE) - filled, BLOCK_SAMPLES)) > 0:
            filled += missing
            yield np.zeros((missing, channels), np.float32)
        yield from _converted((frame for _, frame in frames), run.rate, channels)


def _placed_frames(
    container: InputContainer, track: av.AudioStream, lost: Callable[[float], None]
) -> Iterator[tuple[_Run, av.AudioFrame]]:
    origin_s, length_s = (container.start_time or 0) / av.time_base, (container.duration or np.inf) / av.time_base
    position_s = silence_s = 0.0
    first_rate, damaged = 0, False
    for frame in _frames(container, track):
        if frame is None:
            damaged = True
            continue
        rate = frame.rate
        first_rate = first_rate or rate
        gap_s = 0 if frame.time is None else frame.time - origin_s - position_s
        if damaged or (position_s and gap_s > _JITTER_S and rate == first_rate):
            lost(position_s)
            damaged = False
        # Joined files start their clock again, and a raw stream's clock keeps counting at its first rate.
        if gap_s < -_JUMP_S or position_s + gap_s > length_s + _JUMP_S or rate != first_rate:
            origin_s += gap_s
        elif gap_s > _JITTER_S:
            silence_s, position_s = silence_s + gap_s, position_s + gap_s
        yield _Run(silence_s, rate, frame.layout.name, frame.format.name), frame
        position_s += frame.samples / rate
    if damaged and not position_s:
        raise AudioError("is damaged throughout; export or copy it again")
    if damaged or position_s < _declared_s(container, track) - _JUMP_S:
        lost(position_s)


def _frames(container: InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame | None]:
    """None stands for a part that cannot be decoded."""
    try:
        for packet in container.demux(track):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except (av.InvalidDataError, av.EOFError):
        yield None


def _declared_s(container: InputContainer, track: av.AudioStream) -> float:
    if container.format.name in _ESTIMATED_LENGTH:
        return 0
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    alone = len(container.streams) == 1
    return ((container.duration or 0) - (container.start_time or 0)) / av.time_base if alone else 0


def _converted(frames: Iterator[av.AudioFrame], rate: int, channels: int) -> Iterator[np.ndarray]:
    converters = [Converter(rate) for _ in range(channels)]
    to_float = av.AudioResampler(format="flt", frame_size=BLOCK_SAMPLES)
    for frame in chain(frames, [None]):
        for block in to_float.resample(frame):
            samples = block.to_ndarray().reshape(block.samples, -1)
            parts: list[np.ndarray] = (
                list(samples.T) if samples.shape[1] == channels else [in_phase(samples)] * channels
            )
            yield np.stack([converter.push(part) for converter, part in zip(converters, parts, strict=True)], axis=1)
    yield np.stack([converter.push(np.empty(0, np.float32), last=True) for converter in converters], axis=1)
