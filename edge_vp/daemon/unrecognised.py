"""The opt-in folder of speech that matched nobody, from which the owner can add to a person's voice."""

import io
import logging
import wave
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.config.settings import UnrecognisedSettings
from edge_vp.errors import ConfigError
from edge_vp.storage import write_atomically

_MAX_PENDING = 8
# Only files that look like ours are ever deleted.
_PATTERN = "unrecognised-????????T??????.??????Z.wav"

log = logging.getLogger(__name__)


class UnrecognisedFolder:
    """Writes in the background, deleting the oldest clips first so that the cap is never passed."""

    def __init__(self, settings: UnrecognisedSettings) -> None:
        self._folder = settings.folder
        self._max_bytes = settings.max_megabytes * 1e6
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"{self._folder}: {error.strerror}; choose a writable unrecognised.folder") from error
        self._writer = ThreadPoolExecutor(1, "unrecognised")
        self._pending: list[Future[None]] = []

    def keep(self, samples: np.ndarray) -> None:
        self._pending = [write for write in self._pending if not write.done()]
        if len(self._pending) < _MAX_PENDING:
            name = f"unrecognised-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.wav"
            self._pending.append(self._writer.submit(self._write, name, samples))

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, name: str, samples: np.ndarray) -> None:
        content = _as_wav(samples)
        try:
            room = self._max_bytes - len(content)
            for clip in sorted(self._folder.glob(_PATTERN), reverse=True):
                room -= clip.stat().st_size
                if room < 0:
                    clip.unlink()
            write_atomically(self._folder / name, content)
        except OSError as error:
            log.warning("%s: %s; unrecognised speech is not being kept", self._folder, error.strerror)


def _as_wav(samples: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes())
    return buffer.getvalue()
