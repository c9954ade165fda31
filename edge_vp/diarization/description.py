"""What the default method keeps of a meeting's speech, at two scales.

A cell is a tenth of a second, and serves to place the changes of speaker. A piece is about a second and a half, long
enough for a voice vector, and serves to find who the speakers are.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edge_vp.bundle.schema import Background, EmbeddingMethod
from edge_vp.diarization.activity import phrases, spoken_frames
from edge_vp.embedding import embed
from edge_vp.embedding.network import Network
from edge_vp.features.frontend import Frames
from edge_vp.features.spectrum import SILENT_POWER
from edge_vp.models.vectors import unit
from edge_vp.training.network import network_back_end, shipped_for_networks

CELL_FRAMES = 10
PIECE_CELLS, SHORTEST_PIECE_CELLS, PIECE_GAP_CELLS = 15, 5, 3
MOST_PIECES = 1200
"""Comparing pieces takes quadratic time, so a longer meeting keeps an even sample of them."""
VOICE_WEIGHT = 0.6
"""Of the encoder's view, beside 1 for each supervector."""
_KEPT_TOGETHER = 4
_PAUSE_FRAMES, _MOST_PAUSES_A_SECTION, _MOST_PAUSES = 100, 8, 48
_SILENT_DB = -110
_CROWD = 24
_BLOCK_VECTORS = 400
_QUIETEST_BAND = 1e-7


class Piece(NamedTuple):
    number: int
    cells: np.ndarray
    summary: np.ndarray
    embedding: np.ndarray | None


class Description(NamedTuple):
    spoken: np.ndarray
    """(frames,)"""
    cell_times: np.ndarray
    """(cells,) the place of each spoken cell, counted in cells from the start of the audio."""
    cells: np.ndarray
    """(cells, features) the encoder's voice branch and the log spectrum."""
    pieces: list[np.ndarray]
    """The rows of `cells` in each piece."""
    likeness: np.ndarray
    """(pieces, pieces) cosines between voice vectors."""
    network_likeness: np.ndarray | None


def describe(sections: Iterable[Frames], background: Background, network: Network | None) -> Description:
    method = background.method
    assert isinstance(method, EmbeddingMethod)
    activity, cell_times, cells = [], [], []
    pieces: list[Piece] = []
    pauses: list[np.ndarray] = []
    first_time = first_cell = count = 0
    stride = 1

    def summarise(frames: Frames) -> np.ndarray:
        return embed(method.encoder, frames)

    def sampled(number: int) -> bool:
        return number // _KEPT_TOGETHER % stride == 0

    for frames in sections:
        spoken = spoken_frames(frames)
        activity.append(spoken)
        whole = frames.size // CELL_FRAMES
        times = np.flatnonzero(spoken[: whole * CELL_FRAMES].reshape(whole, CELL_FRAMES).mean(axis=1) >= 0.5)
        cells.append(_cell_features(frames.take(_frame_rows(times)), background))
        cell_times.append(first_time + times)
        for piece_times in _cut_into_pieces(times):
            if sampled(count):
                heard = frames.take(_frame_rows(piece_times))
                rows = first_cell + np.searchsorted(times, piece_times)
                embedding = embed(network, heard) if network else None
                pieces.append(Piece(count, rows, summarise(heard), embedding))
            count += 1
        pauses += [summarise(frames.take(rows)) for rows in _pauses(frames)[::stride]]
        if len(pauses) > MOST_PIECES // 4:
            del pauses[::2]
        if len(pieces) > MOST_PIECES:
            stride *= 2
            pieces = [piece for piece in pieces if sampled(piece.number)]
        first_time, first_cell = first_time + whole, first_cell + len(times)
    return Description(
        np.concatenate(activity),
        np.concatenate(cell_times),
        np.concatenate(cells),
        [piece.cells for piece in pieces],
        _likeness([piece.summary for piece in pieces], pauses[:: 1 + len(pauses) // _MOST_PAUSES], background),
        _network_likeness(pieces, network, background) if network and pieces else None,
    )


def _frame_rows(cell_times: np.ndarray) -> np.ndarray:
    return (cell_times[:, None] * CELL_FRAMES + np.arange(CELL_FRAMES)).ravel()


def _cut_into_pieces(times: np.ndarray) -> Iterator[np.ndarray]:
    for phrase in phrases(times, PIECE_GAP_CELLS):
        if len(phrase) >= SHORTEST_PIECE_CELLS:
            yield from np.array_split(phrase, max(1, round(len(phrase) / PIECE_CELLS)))


def _pauses(frames: Frames) -> list[np.ndarray]:
    rows = np.flatnonzero(~frames.speech & (frames.level_db > _SILENT_DB))
    count = min(round(len(rows) / _PAUSE_FRAMES), _MOST_PAUSES_A_SECTION)
    return np.array_split(rows, count) if count else []


def _cell_features(frames: Frames, background: Background) -> np.ndarray:
    spectrum = np.log(frames.mel + (_QUIETEST_BAND * frames.mel.sum(axis=1, keepdims=True) + SILENT_POWER))
    return spectrum.reshape(frames.size // CELL_FRAMES, CELL_FRAMES, spectrum.shape[1]).mean(axis=1).astype(np.float16)


def _likeness(pieces: list[np.ndarray], pauses: list[np.ndarray], background: Background) -> np.ndarray:
    assert isinstance(background.method, EmbeddingMethod)
    back_end = background.method.back_ends[0]
    directions = back_end.directions(np.reshape(pieces, (-1, len(back_end.mean))))
    return directions @ directions.T


def _network_likeness(pieces: list[Piece], network: Network, background: Background) -> np.ndarray:
    back_end = network_back_end(network, shipped_for_networks().cohort, speakers=_CROWD)
    embeddings = unit(np.array([piece.embedding for piece in pieces]) - back_end.mean)
    return embeddings @ embeddings.T
