"""Where new recordings come from. Each function returns them by what messages call them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_vp.audio.files import audio_files
from edge_vp.audio.microphone import MicrophoneSettings
from edge_vp.enrollment.changes import earlier_recordings
from edge_vp.enrollment.doubts import check_name
from edge_vp.enrollment.home import Home
from edge_vp.enrollment.sitting import Sitting
from edge_vp.enrollment.studio import record, waiting
from edge_vp.errors import EnrollmentError
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.training.voices import read_recordings


def from_files(name: str, paths: Sequence[Path]) -> dict[str, np.ndarray]:
    files = []
    for path in paths:
        if not (found := audio_files(path) if path.is_dir() else [path]):
            raise EnrollmentError(f"{path}: holds no audio files; give recordings, or a folder of them")
        files += found
    return dict(zip(map(str, files), read_recordings(name, files), strict=True))


def from_microphone(
    home: Home, name: str, settings: MicrophoneSettings, target_s: float, *, replace: bool, force: bool
) -> dict[str, np.ndarray]:
    # Whatever can be refused or compiled beforehand is, so that nobody reads aloud in vain.
    with waiting("Getting ready"), home.changing():
        bundle = home.load_or_start()
        recognizer = Recognizer(bundle)
        recognizer.fit_budget(math.inf)
        home.check_voices_writable()
        if not force:
            check_name(name, recognizer.names)
        if not replace:
            earlier_recordings(home, bundle, name)
    return {"this recording": record(Sitting(recognizer, name, target_s), settings)}
