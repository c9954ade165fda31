"""Capture devices that PyAudio opens through real ALSA, with no sound card. Each lives in a private HOME."""

import fcntl
import os
import struct
import subprocess
import termios
import threading
import time
from collections import deque
from pathlib import Path
from typing import Self

import numpy as np
import soxr

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.capture import BLOCK_S
from tests.support.waiting import wait_until

ROOM_NOISE = 10 ** (-60 / 20)
_PIPE_BYTES = 1 << 20
_FAST_BACKLOG_BYTES = 1 << 18
_MAX_BACKLOG_BLOCKS = 25


def fifo_device(name: str, source: Path) -> str:
    return f'pcm.{name} {{ type file; slave.pcm null; file "/dev/null"; infile "{source}"; format "raw" }}\n'


class FifoMicrophone:
    """A device called `testmic` that delivers faint room noise, and whatever it is told to say, in real time.

    ALSA's file plugin reads it from a FIFO, which must be written in whole capture blocks.
    """

    def __init__(self, home: Path, rate: int = SAMPLE_RATE, channels: int = 1, bits: int = 16) -> None:
        self.environment = {"HOME": str(home)}
        self.fast = False
        """Deliver as quickly as the reader takes it."""
        self.stalled = False
        self.zeros = False
        self.gains = np.ones(channels)
        self.room = np.random.default_rng(0).normal(0, ROOM_NOISE, 20 * rate)
        self._rate = rate
        self._type = np.dtype(f"<i{bits // 8}")
        self._frames = round(rate * BLOCK_S)
        self._block_bytes = self._frames * channels * self._type.itemsize
        self._asoundrc = home / ".asoundrc"
        self._path = home / "microphone.fifo"
        self._speech: deque[np.ndarray] = deque()
        self._blocks_written = 0
        self._hurrying = False
        self._running = True
        self._feeder = threading.Thread(target=self._feed, daemon=True)

    def __enter__(self) -> Self:
        os.mkfifo(self._path)
        self._fifo = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        fcntl.fcntl(self._fifo, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.plug()
        self._feeder.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False
        self._feeder.join()
        os.close(self._fifo)

    def plug(self) -> None:
        self._asoundrc.write_text(fifo_device("testmic", self._path))
        self.stalled = False

    def unplug(self) -> None:
        self._asoundrc.write_text("")
        self.stalled = True

    def say(self, samples: np.ndarray) -> None:
        """Queue 16 kHz samples, to be heard over the room noise."""
        samples = soxr.resample(samples, SAMPLE_RATE, self._rate)
        self._speech.extend(np.pad(samples, (0, -len(samples) % self._frames)).reshape(-1, self._frames))

    def hush(self) -> None:
        self._speech.clear()

    def hurry(self) -> None:
        """Deliver what is queued faster than real time, and push it out of the FIFO with room noise."""
        self._speech.extend(np.zeros((_FAST_BACKLOG_BYTES // self._block_bytes + 16, self._frames)))
        self._hurrying = self.fast = True
        wait_until(lambda: not self._hurrying, "the microphone to finish", 120)

    def wait_until_said(self, timeout_s: float = 120) -> None:
        wait_until(lambda: not self._speech, "the microphone to finish", timeout_s)

    def _feed(self) -> None:
        due = time.monotonic()
        while self._running:
            if self.fast or self.stalled:
                due = time.monotonic()
            if self.stalled or (self.fast and self._backlog() + 16 * self._block_bytes > _FAST_BACKLOG_BYTES):
                time.sleep(0.002)
            elif self.fast:
                self._write(16)
                if self._hurrying and not self._speech:
                    self.fast = self._hurrying = False
            else:
                due += self._frames / self._rate
                time.sleep(max(0, due - time.monotonic()))
                # Like a sound card, it does not keep audio for a reader that is not there.
                if self._backlog() > _MAX_BACKLOG_BLOCKS * self._block_bytes:
                    self._discard()
                self._write(1)

    def _backlog(self) -> int:
        return int(struct.unpack("i", fcntl.ioctl(self._fifo, termios.FIONREAD, b"\0\0\0\0"))[0])

    def _discard(self) -> None:
        try:
            os.read(self._fifo, _PIPE_BYTES)
        except BlockingIOError:
            return

    def _write(self, count: int) -> None:
        start = self._blocks_written * self._frames % (len(self.room) - count * self._frames)
        blocks = self.room[start : start + count * self._frames].reshape(count, -1).copy()
        self._blocks_written += count
        for block in blocks:
            try:
                block += self._speech.popleft()
            except IndexError:
                break
        scaled = np.outer(blocks.clip(-0.99, 0.99), self.gains * np.iinfo(self._type).max * (not self.zeros))
        os.write(self._fifo, scaled.round().astype(self._type).tobytes())


class PulseMicrophone:
    """A device called `pulsemic` behind a private PulseAudio, which can vanish or freeze under an open stream."""

    def __init__(self, home: Path) -> None:
        self._socket = home / "pulse.socket"
        self.environment = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PULSE_SERVER": f"unix:{self._socket}"}
        (home / ".asoundrc").write_text('pcm.pulsemic { type pulse; device "mic.monitor" }\n')

    def __enter__(self) -> Self:
        self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def plug(self) -> None:
        modules = [
            "module-null-sink sink_name=mic rate=16000 channels=1 format=s16le norewinds=1",
            f"module-native-protocol-unix socket={self._socket} auth-anonymous=1",
        ]
        self.server = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
            + [f"--load={module}" for module in modules],
            env=os.environ | self.environment,
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._socket.exists, "PulseAudio to listen")

    def unplug(self) -> None:
        self.server.kill()
        self.server.wait()
        self._socket.unlink(missing_ok=True)
