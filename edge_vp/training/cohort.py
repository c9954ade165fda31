"""Background voices, kept as coarse band powers, and made to sound like a member's room."""

import lzma
from collections.abc import Sequence
from functools import cache
from typing import Self

import msgspec
import numpy as np

from edge_vp.bundle.format import read
from edge_vp.bundle.schema import Room
from edge_vp.compute.kernel import kernel
from edge_vp.features.spectrum import band_centres
from edge_vp.training.background import DATA
from edge_vp.training.rooms import equaliser_db

_MOST_ROOMS = 16
_STEP = 0.4
"""Of the natural log of power: 1.7 dB."""
_REVERBERATIONS = ((0.1, 0.0), (0.25, 0.3), (0.35, 0.7), (0.5, 1.2), (0.8, 2.5))
"""Seconds to fall 60 dB, and the power of the tail over that of the direct sound."""


class StoredVoices(msgspec.Struct, frozen=True):
    lengths: tuple[int, ...]
    bands: int
    packed: np.ndarray
    """Rounded log powers, differenced over time and compressed."""

    @classmethod
    def of(cls, voices: Sequence[np.ndarray]) -> Self:
        levels = np.rint(np.log(np.concatenate([mel / mel.mean() for mel in voices]) + 1e-8) / _STEP).astype(np.int8)
        packed = lzma.compress(np.diff(levels, axis=0, prepend=np.int8(0)).tobytes(), filters=[_CODING])
        return cls(tuple(map(len, voices)), levels.shape[1], np.frombuffer(packed, np.uint8))

    def unpack(self) -> list[np.ndarray]:
        steps = np.frombuffer(lzma.decompress(self.packed.data), np.int8).reshape(-1, self.bands)
        mel = np.exp(np.cumsum(steps, axis=0, dtype=np.int8) * np.float32(_STEP))
        return np.split(mel, np.cumsum(self.lengths)[:-1])


_CODING = {"id": lzma.FILTER_LZMA2, "lc": 4, "lp": 0, "pb": 0, "mf": lzma.MF_HC4, "dict_size": 4096}


@cache
def shipped_voices(profile: str) -> list[np.ndarray]:
    """(frames, bands) for each speaker."""
    return read(DATA / f"{profile}.cohort", StoredVoices)[0].unpack()


def describe_room(mel: np.ndarray, hop_s: float) -> Room:
    mel = mel[mel.any(axis=1)]
    return Room(_loud_shape(mel), _quiet_power(mel), _decay_db(mel, hop_s))


class Rooms:
    """Makes the cohort sound as if it had been recorded where a household enrolled."""

    def __init__(self, rooms: Sequence[Room], voices: Sequence[np.ndarray], hop_s: float) -> None:
        self._hop_s = hop_s
        # What the members' spectra share is put down to the microphone and the room. With few members much of it is
        # their voices, so some is left out; the rest makes the cohort harder to tell from them, which is safe.
        shared = np.mean([room.speech for room in rooms], axis=0) - np.mean(
            [_loud_shape(v) for v in voices[::3]], axis=0
        )
        self._colour = np.exp(_smooth(shared) * len(rooms) ** 2 / (len(rooms) ** 2 + 1))
        sample = [mel[:400] for mel in voices[:: max(1, len(voices) // 8)]]
        rng = np.random.default_rng(0)
        wet = [[reverberate(rng, mel, hop_s, *echo) for mel in sample] for echo in _REVERBERATIONS]

        def echo_of(room: Room) -> tuple[float, float]:
            decays = [_decay_db(np.concatenate([self._in(rng, room, mel) for mel in some]), hop_s) for some in wet]
            return _REVERBERATIONS[np.abs(np.array(decays) - room.decay_db).argmin()]

        self._rooms = [(room, echo_of(room)) for room in rooms[:: -(-len(rooms) // _MOST_ROOMS)]]

    @property
    def echo_share(self) -> float:
        """How much of the sound is echo, on average."""
        return float(np.mean([gain / (1 + gain) for _, (_, gain) in self._rooms]))

    def hear(self, index: int, mel: np.ndarray) -> np.ndarray:
        rng, (room, echo) = np.random.default_rng(index), self._rooms[index % len(self._rooms)]
        return self._in(rng, room, reverberate(rng, mel, self._hop_s, *echo))

    def _in(self, rng: np.random.Generator, room: Room, mel: np.ndarray) -> np.ndarray:
        mel = mel * self._colour
        mel *= np.exp(room.speech.mean() - _loud_shape(mel).mean())
        return mel + np.maximum(room.noise - _quiet_power(mel), 0) * flicker(rng, mel.shape)


def in_random_room(rng: np.random.Generator, mel: np.ndarray, hop_s: float) -> np.ndarray:
    wet = reverberate(rng, mel, hop_s, *_REVERBERATIONS[rng.integers(len(_REVERBERATIONS))])
    return with_noise(rng, wet, rng.uniform(10, 30))


def with_noise(rng: np.random.Generator, mel: np.ndarray, below_db: float) -> np.ndarray:
    colour_db = equaliser_db(rng, band_centres(mel.shape[1]), 4) - below_db
    return mel + (mel.mean(axis=0) * 10 ** (colour_db / 10)).astype(np.float32) * flicker(rng, mel.shape)


def reverberate(rng: np.random.Generator, mel: np.ndarray, hop_s: float, seconds: float, gain: float) -> np.ndarray:
    return mel + np.float32(gain) * _tail(mel, np.float32(10 ** (-6 * hop_s / seconds))) * flicker(rng, mel.shape)


def flicker(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """How the power of a diffuse sound varies about its mean; neighbouring frames and bands overlap."""
    cells = rng.standard_exponential((shape[0] + 1, shape[1] + 1), np.float32)
    return 0.6 * cells[1:, 1:] + 0.2 * (cells[:-1, 1:] + cells[1:, :-1])


def _loud_shape(mel: np.ndarray) -> np.ndarray:
    total = mel.sum(axis=1)
    return np.log(mel[total >= np.median(total)] + 1e-12).mean(axis=0)


def _quiet_power(mel: np.ndarray) -> np.ndarray:
    level = np.log(mel + 1e-12).sum(axis=1)
    return mel[level <= np.quantile(level, 0.08)].mean(axis=0)


def _decay_db(mel: np.ndarray, hop_s: float) -> float:
    lag = round(0.06 / hop_s)
    level = 10 * np.log10(mel[:, mel.shape[1] // 5 : 3 * mel.shape[1] // 4].sum(axis=1) + 1e-12)
    return float(np.quantile(level[:-lag] - level[lag:], 0.95))


def _smooth(curve: np.ndarray) -> np.ndarray:
    """The part of a spectrum that a microphone and a room could explain; finer detail is pitch."""
    cosines = np.cos(np.pi * (np.arange(len(curve))[:, None] + 0.5) * np.arange(len(curve) * 3 // 8) / len(curve))
    return (cosines @ (curve @ cosines / np.square(cosines).sum(axis=0))).astype(np.float32)


@kernel()
def _tail(mel: np.ndarray, keep: np.float32) -> np.ndarray:
    tail = np.zeros_like(mel)
    for t in range(1, len(mel)):
        for band in range(mel.shape[1]):
            tail[t, band] = keep * tail[t - 1, band] + (np.float32(1) - keep) * mel[t - 1, band]
    return tail
