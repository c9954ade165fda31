"""The microphone, for a command that borrows it from the daemon."""

import select
from collections.abc import Generator

from edge_vp.audio.microphone import STALL_S, Block, Microphone, MicrophoneSettings
from edge_vp.errors import AudioError

_FREE_IT = "if the edge-vp service holds it, run `sudo systemctl stop edge-vp` and start it again afterwards"


def listen(settings: MicrophoneSettings) -> Generator[Block, None, None]:
    with Microphone(settings) as microphone:
        try:
            while True:
                select.select([microphone], [], [], STALL_S)
                if (block := microphone.read()) and block.seconds:
                    yield block
        except AudioError as error:
            if microphone.format:
                raise
            raise AudioError(f"{error}; {_FREE_IT}") from error
