"""One person's recordings in the voices folder. Each change registers how it is undone."""

import hashlib
import io
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files
from edge_vp.enrollment.home import Home
from edge_vp.storage import write_atomically
from edge_vp.training.voices import read_recordings

REMOVED = ".removed"
"""Hidden, so that a build leaves out what is in it."""


def fingerprint(samples: np.ndarray) -> str:
    return hashlib.sha256(samples.tobytes()).hexdigest()


class Recordings:
    def __init__(self, home: Home, name: str) -> None:
        self._name = name
        self.folder = home.folders().get(name, home.voices / name)
        self.retired = home.voices / REMOVED / name

    def read(self) -> list[np.ndarray]:
        return read_recordings(self._name, audio_files(self.folder)) if self.folder.exists() else []

    def add(self, recordings: Sequence[np.ndarray], undo: ExitStack) -> None:
        """Samples are stored as floats, so that a rebuild hears exactly what was enrolled."""
        _make_private(self.folder, undo)
        for number, samples in enumerate(recordings, 1):
            path = self.folder / f"{_now()}-{number:02}-{fingerprint(samples)[:8]}.wav"
            content = io.BytesIO()
            wavfile.write(content, SAMPLE_RATE, samples)
            undo.callback(path.unlink, missing_ok=True)
            write_atomically(path, content.getvalue())

    def retire(self, undo: ExitStack) -> Path | None:
        """Move the folder to where no build finds it, and say where that is."""
        if not self.folder.exists():
            return None
        _make_private(self.retired, undo)
        target = Path(tempfile.mkdtemp(prefix=f"{_now()}-", dir=self.retired))
        target.rmdir()
        self.folder.rename(target)
        undo.callback(target.rename, self.folder)
        return target

    def delete_retired(self) -> list[Path]:
        """Returns the links that were in there: what they lead to lies elsewhere, and is not deleted."""
        links = [path for path in self.retired.rglob("*") if path.is_symlink()]
        targets = [path.readlink() for path in links]
        shutil.rmtree(self.retired)
        return targets


def _make_private(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        _make_private(folder.parent, undo)
        folder.mkdir(mode=0o700)
        undo.callback(folder.rmdir)


def _now() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}"
