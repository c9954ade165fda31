"""One Wyoming client's connection, passed on to the speech-to-text service and overheard on the way."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import Describe, Info

from edge_vp import Result
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import Converter
from edge_vp.config.settings import WyomingSettings
from edge_vp.daemon.inputs.commands import Command, Commands
from edge_vp.errors import AudioError

MAX_MESSAGE_BYTES = 1 << 20
MAX_JUDGED_S = 30
MAX_RECOGNITION_WAIT_S = 3.0
# Nothing else is passed on, so the proxy opens no other part of the service to the network.
_REQUESTS = (Describe, Transcribe, AudioStart, AudioChunk, AudioStop)
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _BoundedReader:
    """The library would allocate whatever length a header claims."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self.readline = reader.readline

    def readexactly(self, count: int) -> Awaitable[bytes]:
        if count > MAX_MESSAGE_BYTES or not isinstance(count, int):
            raise ValueError(count)
        return self._reader.readexactly(count)


async def read_event(reader: asyncio.StreamReader) -> Event | None:
    """None at the end, and for a message that is malformed or too large."""
    with suppress(OSError, EOFError, *_MALFORMED):
        event = await async_read_event(_BoundedReader(reader))  # type: ignore[arg-type]
        if event and isinstance(event.type, str) and isinstance(event.data, dict):
            return event
    return None


class _Recording:
    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._converters: dict[int, Converter] = {}
        self._samples: bytearray | None = bytearray()

    def add(self, event: Event) -> None:
        if self._samples is None or len(self._samples) >= 4 * MAX_JUDGED_S * SAMPLE_RATE:
            return
        try:
            chunk = AudioChunk.from_event(event)
            self._converters = self._converters or {chunk.rate: Converter(chunk.rate)}
            samples = np.frombuffer(chunk.audio, {2: "<i2", 4: "<i4"}[chunk.width]).reshape(-1, chunk.channels)
            self._samples += self._converters[chunk.rate].push(samples).tobytes()
        except (AudioError, OverflowError, *_MALFORMED):  # the service may still understand it
            self._samples = None

    def command(self) -> Command:
        if self._samples is None:
            return Command(None, self._started_at)
        samples = np.frombuffer(self._samples, np.float32)
        # Home Assistant holds back the start of a command, and then sends it in a burst.
        return Command(samples, min(self._started_at, time.monotonic() - len(samples) / SAMPLE_RATE))


class Relay:
    """`lend` offers a command's samples to a local listener, and says whether one took them."""

    def __init__(
        self, settings: WyomingSettings, program: str, commands: Commands, lend: Callable[[np.ndarray], bool]
    ) -> None:
        self._settings = settings
        self._program = program
        self._commands = commands
        self._lend = lend
        self._recording: _Recording | None = None
        self._command: Command | None = None
        self._lent = False

    async def run(self, first: Event, client: Streams, service: Streams) -> None:
        """Until the service leaves, which it does once the client has."""
        requests = asyncio.create_task(self._requests(first, client[0], service[1]))
        try:
            await self._answers(service[0], client[1])
        finally:
            requests.cancel()
            self._release()

    async def _requests(self, event: Event | None, client: asyncio.StreamReader, service: asyncio.StreamWriter) -> None:
        while event:
            if any(kind.is_type(event.type) for kind in _REQUESTS) and not service.is_closing():
                with suppress(OSError, *_MALFORMED):  # a service that has left may have answered first
                    await async_write_event(event, service)
            if AudioStart.is_type(event.type):
                self._recording = _Recording()
            elif AudioChunk.is_type(event.type):
                self._recording = self._recording or _Recording()
                self._recording.add(event)
            elif AudioStop.is_type(event.type):
                self._submit()
            event = await read_event(client)
        with suppress(OSError):  # a client that has only stopped sending is still owed its answer
            service.write_eof()

    async def _answers(self, service: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        """Partial transcripts are withheld, since they would come before the event."""
        with suppress(OSError, *_MALFORMED):
            while event := await read_event(service):
                if Info.is_type(event.type):
                    programs = Info.from_event(event).asr[:1]
                    ours = [replace(each, name=self._program, supports_transcript_streaming=False) for each in programs]
                    event = Info(asr=ours).event()
                elif Transcript.is_type(event.type):
                    event.data["text"] = await self._text(event.data["text"])
                elif not Error.is_type(event.type):
                    continue
                await async_write_event(event, client)

    def _submit(self) -> None:
        if self._recording:
            self._release()
            command, self._recording = self._recording.command(), None
            self._lent = command.samples is not None and self._lend(command.samples)
            if not self._lent:
                self._command = command
                self._commands.submit(command)

    def _release(self) -> Command | None:
        command, self._command = self._command, None
        if command:
            self._commands.release(command)
        return command

    async def _text(self, text: str) -> str:
        self._submit()  # a service that finds the end of speech itself answers before audio-stop
        if self._lent:
            return ""
        result: Result | None = None
        if command := self._release():
            announced = asyncio.wrap_future(command.announced)
            await asyncio.wait([announced], timeout=MAX_RECOGNITION_WAIT_S)
            result = announced.result() if announced.done() else None
        speaker = result and result.speaker
        if self._settings.drop_unknown and result and not speaker:
            return ""
        # An unknown voice gets a prefix too, or it could speak a member's.
        return f"[speaker: {speaker or 'unknown'}] {text}" if self._settings.prefix_speaker and text.strip() else text
