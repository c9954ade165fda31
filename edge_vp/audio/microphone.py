"""A microphone as blocks of 16 kHz mono, with no gap: where audio would be missing, reading raises AudioError."""

import fcntl
import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated, Literal, NamedTuple, Self

import msgspec
import numpy as np

from edge_vp.audio import SAMPLE_RATE, capture
from edge_vp.audio.convert import MAX_CHANNELS, MAX_RATE, MIN_RATE, Converter
from edge_vp.errors import AudioError, ConfigError

OPEN_TIMEOUT_S = 10.0
STALL_S = 1.0
_PIPE_BYTES = 1 << 20
# A reader that is behind catches up cheaply, because work on a long block costs little more than on a short one.
_MAX_JOINED_BLOCKS = 36
# PortAudio dithers a 32-bit device down to 16 bits, which turns its zeros into steps of this size.
_DITHER_STEPS = 1
_EXIT_CAUSES = {
    capture.EXIT_OVERFLOW: "overflowed and lost audio; lighten the load on this machine",
    capture.EXIT_LOST: "went away; plug it in again",
}

_Channel = Annotated[int, msgspec.Meta(ge=1, le=MAX_CHANNELS)]


class MicrophoneSettings(msgspec.Struct, frozen=True, kw_only=True):
    device: str = "default"
    rate: Annotated[int, msgspec.Meta(ge=MIN_RATE, le=MAX_RATE)] | None = None
    channels: _Channel | None = None
    channel: _Channel | None = None
    sample_bits: Literal[16, 32] = 16

    def __post_init__(self) -> None:
        if self.channel and self.channels and self.channel > self.channels:
            raise ValueError(f"channel is {self.channel} but channels is {self.channels}; lower channel")


class Device(NamedTuple):
    name: str
    rates: list[int]
    channels: int


class Format(NamedTuple):
    device: str
    rate: int
    channels: int
    frames: int
    buffer_s: float
    """How long capture can pause before the driver overflows."""


class Block(NamedTuple):
    """Consecutive samples. Times are those of `time.monotonic`."""

    samples: np.ndarray
    captured_at: float
    """When the first sample was spoken, allowing for audio that was held up on its way here."""
    delivered_at: float
    """When the driver handed over the earliest of the samples."""
    blank: bool = False
    """Whether the device gave only zeros."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def after(self, count: int) -> "Block":
        """Without that many of its first samples."""
        return self._replace(samples=self.samples[count:], captured_at=self.captured_at + count / SAMPLE_RATE)


def list_devices() -> list[Device]:
    """The input devices that are free now. ALSA hides one that another program holds."""
    process = _start_capture()
    assert process.stdout
    try:
        answered = select.select([process.stdout], [], [], OPEN_TIMEOUT_S)[0]
        line = process.stdout.readline() if answered else b""
    finally:
        _stop_capture(process)
    if not line:
        raise AudioError("the sound system does not answer; check that `arecord -l` works")
    return [Device(*device) for device in json.loads(line)]


class Microphone:
    """One opening of a device. After an AudioError, close it and make another."""

    def __init__(self, settings: MicrophoneSettings) -> None:
        self.format: Format | None = None
        self._settings = settings
        self._process = _start_capture(msgspec.json.encode(settings).decode())
        assert self._process.stdout
        self._pipe = self._process.stdout
        with suppress(PermissionError):  # a smaller pipe only tolerates shorter pauses
            fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._unread = b""
        self._due_at = time.monotonic() + OPEN_TIMEOUT_S
        self._blocks_read = self._held_until = 0
        self._in_resampler_s = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fileno(self) -> int:
        return self._pipe.fileno()

    def close(self) -> None:
        _stop_capture(self._process)

    def hold(self, seconds: float) -> None:
        """Let up to this much of the audio that follows what was read come late, in one burst."""
        until = self._blocks_read + int((seconds - self._in_resampler_s) / capture.BLOCK_S)
        until = until if until > self._blocks_read + 1 else 0
        if until != self._held_until:
            self._held_until = until
            if until:
                self._due_at = time.monotonic() + seconds + STALL_S
            assert self._process.stdin
            with suppress(BrokenPipeError):  # the next read reports why
                self._process.stdin.write(capture.ORDER.pack(until))

    def blocks(self) -> Iterator[Block]:
        """Yield blocks as they arrive."""
        while True:
            select.select([self], [], [], STALL_S)
            if (block := self.read()) and block.seconds:
                yield block

    def read(self) -> Block | None:
        """What has arrived, joined into one block. Never waits."""
        if self.format is None:
            self._read_format()
        if self.format is None:
            return self._check_alive()
        size = self._record.itemsize
        # What follows a burst is read apart from it, or its latency would count from the start of the burst.
        held = self._held_until - self._blocks_read
        most = held if 0 < held < _MAX_JOINED_BLOCKS else _MAX_JOINED_BLOCKS
        try:
            data = os.read(self.fileno(), most * size - len(self._unread))
        except BlockingIOError:
            return self._check_alive()
        if not data:
            raise self._ended()
        data = self._unread + data
        count = len(data) // size
        self._unread = data[count * size :]
        self._blocks_read += count
        return self._to_block(np.frombuffer(data, self._record, count), self.format) if count else None

    def _read_format(self) -> None:
        if not select.select([self], [], [], 0)[0]:
            return
        if not (line := self._pipe.readline()):
            raise self._ended()
        answer = json.loads(line)
        if "error" in answer:
            raise AudioError(answer["error"])
        self.format = Format(**answer)
        shape = (self.format.frames, self.format.channels)
        self._record = np.dtype([("times", "f8", 2), ("samples", f"i{self._settings.sample_bits // 8}", shape)])
        self._converter = Converter(self.format.rate)
        self._due_at = time.monotonic() + 3 * STALL_S
        os.set_blocking(self.fileno(), False)

    def _to_block(self, records: np.ndarray, opened: Format) -> Block:
        block_s = opened.frames / opened.rate
        times = records["times"].tolist()
        if any(delivered_at - spoken_until > STALL_S for spoken_until, delivered_at in times):
            raise self._error("fell behind and may have lost audio; check its cable and this machine's load")
        (_, first_delivered_at), (spoken_until, last_delivered_at) = times[0], times[-1]
        self._due_at = max(self._due_at, last_delivered_at + STALL_S)
        raw = records["samples"].reshape(-1, opened.channels)
        # Stereo is mixed, as its microphone may be on either side. Arrays put their processed signal first.
        if self._settings.channel or opened.channels != 2:
            raw = raw[:, (self._settings.channel or 1) - 1]
        samples = self._converter.push(raw)
        self._in_resampler_s += len(records) * block_s
        captured_at = spoken_until - self._in_resampler_s
        self._in_resampler_s -= len(samples) / SAMPLE_RATE
        blank = bool(raw.max() <= _DITHER_STEPS and raw.min() >= -_DITHER_STEPS)
        return Block(samples, captured_at, first_delivered_at, blank)

    def _check_alive(self) -> Block | None:
        if time.monotonic() > self._due_at:
            raise self._error("stalled and delivers no audio; check its cable")
        return None

    def _ended(self) -> AudioError:
        code = self._process.wait()
        return self._error(_EXIT_CAUSES.get(code, f"stopped with status {code}; check that `arecord -l` lists it"))

    def _error(self, cause: str) -> AudioError:
        return AudioError(f"microphone {self._settings.device!r} {cause}")


def _start_capture(*arguments: str) -> subprocess.Popen[bytes]:
    if not find_spec("pyaudio"):
        raise ConfigError("PyAudio is missing; install Debian's portaudio19-dev, then edge-vp with the `mic` extra")
    return subprocess.Popen(
        [sys.executable, "-P", capture.__file__, *arguments],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # ALSA complains about every device that it probes
        start_new_session=True,  # Ctrl-C is the parent's to handle
    )


def _stop_capture(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    for pipe in (process.stdin, process.stdout):
        assert pipe
        pipe.close()
    with suppress(subprocess.TimeoutExpired):  # a wedged driver can delay even SIGKILL
        process.wait(STALL_S)
