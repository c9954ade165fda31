"""Voice satellites' commands, borrowed from the running daemon through a socket that only its own user can open.

Each command is a LENGTH in bytes followed by its samples, as 16 kHz mono float32.
"""

import os
import socket
import struct
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.capture import BLOCK_S
from edge_vp.audio.live import Block
from edge_vp.errors import AudioError

LENGTH = struct.Struct("<I")
PATIENCE_S = 120
_BLOCK_SAMPLES = round(BLOCK_S * SAMPLE_RATE)


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds only 107 bytes, which a folder's path can exceed."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def borrow_commands(path: Path) -> Generator[Block, None, None]:
    """While this runs, the assistant gets no text from any satellite, so that nothing read aloud is acted on."""
    with socket.socket(socket.AF_UNIX) as link:
        try:
            with short_address(path) as address:
                link.connect(address)
        except OSError as error:
            advice = "satellites are heard through the daemon, so start it and run this as its user"
            raise AudioError(f"{path}: {error.strerror}; {advice}") from error
        link.settimeout(PATIENCE_S)
        with link.makefile("rb") as commands:
            try:
                while header := commands.read(LENGTH.size):
                    (length,) = LENGTH.unpack(header)
                    if len(command := commands.read(length)) == length:
                        yield from _blocks(np.frombuffer(command, "<f4").copy())
            except TimeoutError as error:
                advice = "say the wake word, and check that its assistant uses edge-vp for speech-to-text"
                raise AudioError(f"no satellite sent a command in {PATIENCE_S} s; {advice}") from error
    raise AudioError("the daemon stopped, or another command is listening to the satellites; try again")


def _blocks(command: np.ndarray) -> Iterator[Block]:
    now = time.monotonic()
    for start in range(0, len(command), _BLOCK_SAMPLES):
        samples, left = command[start : start + _BLOCK_SAMPLES], len(command) - start
        yield Block(samples, now - left / SAMPLE_RATE, now, blank=not command.any(), last=left <= _BLOCK_SAMPLES)
