"""People speaking in turn in a quiet room, as a source for the daemon's loop."""

import os
import time
from typing import NamedTuple

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.capture import BLOCK_S
from edge_vp.audio.files import read_audio
from edge_vp.audio.live import Block
from edge_vp.demo import CLIPS

_SCRIPT = ["visits/cori/3", "visits/john/2", "strangers/rms/2", "visits/lj/3"]
_PAUSE_SAMPLES = 2 * SAMPLE_RATE
_ROOM_NOISE = 10 ** (-60 / 20)


class Turn(NamedTuple):
    start_s: float
    voice: str
    enrolled: bool


class Scene:
    def __init__(self, speed: float) -> None:
        self.turns: list[Turn] = []
        parts = [np.zeros(_PAUSE_SAMPLES, np.float32)]
        for clip in _SCRIPT:
            group, voice, _ = clip.split("/")
            self.turns.append(Turn(sum(map(len, parts)) / SAMPLE_RATE, voice, enrolled=group == "visits"))
            parts += [read_audio(CLIPS / f"{clip}.opus"), parts[0]]
        self._samples = np.concatenate(parts)
        self._samples += np.random.default_rng(0).normal(0, _ROOM_NOISE, len(self._samples))
        self._speed = speed
        self._position = 0
        self._always_readable = os.open(os.devnull, os.O_RDONLY)

    @property
    def position_s(self) -> float:
        return self._position / SAMPLE_RATE

    @property
    def ended(self) -> bool:
        return self._position >= len(self._samples)

    def fileno(self) -> int:
        return self._always_readable

    def read(self) -> Block:
        samples = self._samples[self._position : self._position + round(BLOCK_S * SAMPLE_RATE)]
        self._position += len(samples)
        started_at = time.monotonic()
        time.sleep(BLOCK_S / self._speed)
        return Block(samples, started_at, time.monotonic())

    def hold(self, seconds: float) -> None:
        """A scene has no capture to save on."""

    def close(self) -> None:
        os.close(self._always_readable)
