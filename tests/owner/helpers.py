import json
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from edge_vp import Recognizer
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.cli import main
from edge_vp.demo import CLIPS
from tests.support.alsa import ROOM_NOISE, fifo_device
from tests.support.speech import pause, sentence


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def report(*arguments, status=0):
    result = run(*arguments, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1), result.output
    return result.stderr


def named(voice, bundle="home.evp"):
    return Recognizer.load(bundle).identify(sentence(voice), 16000).speaker


def snapshot(folder):
    """Leaves out what PulseAudio's client puts in a home folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if ".config" not in path.parts}


def plug_in(*parts, noise=ROOM_NOISE):
    """An ALSA device `testmic` that plays these samples from the start whenever it is opened, then the room."""
    samples = np.concatenate([pause(1), *parts, pause(30)])
    samples += np.random.default_rng(0).normal(0, noise, len(samples))
    (np.clip(samples, -1, 1) * 32767).astype("<i2").tofile("microphone.raw")
    (Path.home() / ".asoundrc").write_text(fifo_device("testmic", Path("microphone.raw").absolute()))


def reading(voice):
    """About 25 s of sentences with pauses between them."""
    return [np.concatenate([read_audio(file), pause(1)]) for file in audio_files(CLIPS / "voices" / voice)]
