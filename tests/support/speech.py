"""The package's synthetic clips, as test speech."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import read_audio
from edge_vp.demo import CLIPS

MEMBERS = ("cori", "john", "lj")
STRANGERS = ("awb", "rms")


def pause(seconds: float) -> np.ndarray:
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


@cache
def sentence(voice: str, number: int | None = None) -> np.ndarray:
    """By default one that leaves a wide margin, because these tests are not about accuracy."""
    number = number or (3 if voice in ("cori", "lj") else 2)
    return read_audio(CLIPS / ("visits" if voice in MEMBERS else "strangers") / voice / f"{number}.opus")


def visit(voice: str) -> np.ndarray:
    """A sentence, and enough quiet after it to end the stretch."""
    return np.concatenate([sentence(voice), pause(2)])


def build_bundle(output: Path, members: tuple[str, ...] = MEMBERS) -> Path:
    from edge_vp import build

    voices = output.with_suffix(".voices")
    for name in members:
        shutil.copytree(CLIPS / "voices" / name, voices / name)
    build(voices, output)
    return output
