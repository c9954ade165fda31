"""Playing a clip through the default output."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.errors import AudioError

_BLOCK = SAMPLE_RATE // 10
_PEAK = 16_000


def play(samples: np.ndarray) -> None:
    """At one volume, however far off the speaker stood."""
    try:
        import pyaudio
    except ImportError as error:
        raise AudioError("playing needs PyAudio; install edge-vp with the `mic` extra") from error
    pcm = (samples * (_PEAK / np.abs(samples).max(initial=1e-3))).astype(np.int16)
    try:
        with _without_library_chatter(), ExitStack() as stack:
            audio = pyaudio.PyAudio()
            stack.callback(audio.terminate)
            stream = audio.open(SAMPLE_RATE, 1, pyaudio.paInt16, output=True)
            for start in range(0, len(pcm), _BLOCK):  # in blocks, so that Ctrl-C is heard
                stream.write(pcm[start : start + _BLOCK].tobytes())
            stream.stop_stream()
    except OSError as error:
        raise AudioError(f"nothing can be played here ({error}); listen to the files on another device") from error


@contextmanager
def _without_library_chatter() -> Iterator[None]:
    """ALSA and JACK print a screenful about devices that do not exist."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
