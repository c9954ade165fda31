"""Both ends of the Wyoming proxy, made with the `wyoming` library: a speech-to-text service and a client."""

import asyncio
import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any, Self

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event, read_event, write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info

from tests.support.alsa import ROOM_NOISE
from tests.support.broker import free_port
from tests.support.site import Site, running_site
from tests.support.speech import pause, sentence
from tests.support.waiting import PATIENCE_S

_ABOUT = {"attribution": Attribution("", ""), "installed": True, "description": None, "version": None}
_INFO = Info(asr=[AsrProgram("stand-in", models=[AsrModel("tiny", languages=["en", "de"], **_ABOUT)], **_ABOUT)])
_CHUNK_BYTES = 2048


def digest(audio: bytes) -> str:
    return hashlib.sha256(audio).hexdigest()


def spoken(voice: str, number: int | None = None) -> bytes:
    samples = np.concatenate([pause(0.4), sentence(voice, number), pause(0.7)])
    samples += np.random.default_rng(0).normal(0, ROOM_NOISE, len(samples))
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


class SpeechToText:
    """Recognises no words. Its transcript is `text`, or else a digest of the audio, which shows that all arrived."""

    def __init__(self, text: str | None = None) -> None:
        self.port = free_port()
        self.text = text
        self.seen: list[str] = []

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        service = self

        class Handler(StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with suppress(OSError):
                    service._converse(self.rfile, self.wfile)

        class Server(ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True
            request_queue_size = 64

        self._server = Server(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _converse(self, reader: Any, writer: Any) -> None:
        audio = bytearray()
        while event := read_event(reader):
            self.seen.append(event.type)
            audio += event.payload or b""
            if Describe.is_type(event.type):
                write_event(_INFO.event(), writer)
            elif AudioStop.is_type(event.type):
                write_event(Event("transcript-chunk", {"text": "early"}), writer)
                write_event(Transcript(self.text or digest(audio), language="en").event(), writer)
                return


def command_events(audio: bytes, rate: int = 16000, width: int = 2) -> list[Event]:
    """What Home Assistant sends."""
    chunks = [AudioChunk(rate, width, 1, audio[at : at + _CHUNK_BYTES]) for at in range(0, len(audio), _CHUNK_BYTES)]
    return [each.event() for each in (Transcribe(language="en"), AudioStart(rate, width, 1), *chunks, AudioStop())]


async def exchange(port: int, events: list[Event]) -> Event | None:
    async with AsyncTcpClient("127.0.0.1", port, read_timeout=PATIENCE_S) as client:
        for event in events:
            await client.write_event(event)
            await asyncio.sleep(0)  # so that several clients' audio interleaves
        return await client.read_event()


def transcribe(port: int, audio: bytes, **audio_format: int) -> str:
    return str(Transcript.from_event(asyncio.run(exchange(port, command_events(audio, **audio_format)))).text)


@contextmanager
def proxy_site(
    folder: Path, bundle: Path, service: SpeechToText, audio: Any = None, **wyoming: Any
) -> Iterator[tuple[Site, int]]:
    """A node, by default with no microphone, and its port."""
    port = free_port()
    uris = {"listen": f"tcp://127.0.0.1:{port}", "upstream": f"tcp://127.0.0.1:{service.port}"}
    with running_site(folder, bundle, audio=audio, wyoming=uris | wyoming) as site:
        yield site, port
        assert "Traceback" not in site.node.log, site.node.log
