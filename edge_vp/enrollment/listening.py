"""The microphone, for a command that borrows it from the daemon."""

from collections.abc import Generator

from edge_vp.audio.live import Block
from edge_vp.audio.microphone import Microphone, MicrophoneSettings
from edge_vp.errors import AudioError

_FREE_IT = "if the edge-vp service holds it, run `sudo systemctl stop edge-vp` and start it again afterwards"


def listen(settings: MicrophoneSettings) -> Generator[Block, None, None]:
    with Microphone(settings) as microphone:
        try:
            yield from microphone.blocks()
        except AudioError as error:
            if microphone.format:
                raise
            raise AudioError(f"{error}; {_FREE_IT}") from error
