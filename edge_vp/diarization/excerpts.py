"""Stretches in which one speaker is alone, from which to recognise or enroll them."""

import io
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.io import wavfile

from edge_vp.audio import SAMPLE_RATE
from edge_vp.diarization import FRAME_S
from edge_vp.diarization.meeting import Turn, runs

_EDGE_S = 0.25
"""So near another speaker's turn, speech may be theirs."""
_EXCERPT_S = 3.0
_FRAME_SAMPLES = round(FRAME_S * SAMPLE_RATE)


def speaker_audio(
    blocks: Iterable[np.ndarray], turns: Sequence[Turn], speakers: Iterable[str], most_s: float
) -> dict[str, np.ndarray]:
    """About `most_s` of each speaker at most, from all over their turns."""
    chosen = {speaker: _chosen_frames(turns, speaker, most_s) for speaker in speakers}
    return _gathered(blocks, chosen)


def as_wav(samples: np.ndarray) -> bytes:
    content = io.BytesIO()
    wavfile.write(content, SAMPLE_RATE, samples)
    return content.getvalue()


def _chosen_frames(turns: Sequence[Turn], speaker: str, most_s: float) -> np.ndarray:
    alone = np.zeros(round(max(turn.end_s for turn in turns) / FRAME_S), bool)
    for own in (True, False):
        edge_s = 0 if own else _EDGE_S
        for start_s, end_s, _ in (turn for turn in turns if (turn.speaker == speaker) == own):
            alone[max(0, round((start_s - edge_s) / FRAME_S)) : round((end_s + edge_s) / FRAME_S)] = own
    # Short turns are the ones most often given to the wrong speaker, so they are taken last.
    stretches = sorted((run for run in runs(alone).tolist() if alone[run[0]]), key=lambda run: run[0] - run[1])
    most, excerpt = round(most_s / FRAME_S), round(_EXCERPT_S / FRAME_S)
    rows: list[int] = []
    for start, end in stretches:
        if end - start >= excerpt or len(rows) < most:
            rows += range(start, end)
    excerpts = np.array_split(np.sort(np.array(rows, int)), max(1, len(rows) // excerpt))
    wanted = min(len(excerpts), -(-most // excerpt))
    chosen = np.zeros_like(alone)
    for index in (np.arange(wanted) + 0.5) * len(excerpts) / wanted:
        chosen[excerpts[int(index)]] = True
    return chosen


def _gathered(blocks: Iterable[np.ndarray], chosen: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    parts: dict[str, list[np.ndarray]] = {speaker: [np.empty(0, np.float32)] for speaker in chosen}
    first = 0
    for block in blocks:
        frames = (first + np.arange(len(block))) // _FRAME_SAMPLES
        for speaker, wanted in chosen.items():
            if wanted[first // _FRAME_SAMPLES : (first + len(block)) // _FRAME_SAMPLES + 1].any():
                parts[speaker].append(block[(frames < len(wanted)) & wanted.take(frames, mode="clip")])
        first += len(block)
    return {speaker: np.concatenate(own) for speaker, own in parts.items()}
