"""Synthesise the clips in edge_vp/demo: three members from Piper and two strangers from Flite.

Needs `pip install piper-tts huggingface_hub` and Debian's flite and ffmpeg.
"""

import subprocess
import tempfile
import wave
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice

DEMO = Path(__file__).resolve().parents[1] / "edge_vp" / "demo"
MEMBERS = {
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "lj": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
}
STRANGERS = ["awb", "rms"]
ENROLLMENT = [
    "The kettle had just boiled when a huge grey cat jumped through the open kitchen window.",
    "Please bring five yellow lemons, some fresh bread and a jar of honey from the market.",
    "Every Thursday evening we walk along the river and watch the boats go under the bridge.",
    "My younger brother usually forgets his keys, so he knocks loudly until somebody answers.",
    "A cold north wind shook the old oak, and the children enjoyed chasing the falling leaves.",
]
VISITS = [
    "Hello, I am back from the shops, and my hands are full of heavy bags.",
    "Could you switch on the hall light and turn the heating up a little?",
    "Good evening everyone, the train was late again, so I walked home.",
]

Voice = Callable[[str, Path], None]


def piper_voice(model: str) -> Voice:
    network, settings = (hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in (".onnx", ".onnx.json"))
    voice = PiperVoice.load(network, settings)

    def speak(sentence: str, path: Path) -> None:
        with wave.open(str(path), "wb") as file:
            voice.synthesize_wav(sentence, file)

    return speak


def flite_voice(name: str) -> Voice:
    def speak(sentence: str, path: Path) -> None:
        subprocess.run(["flite", "-voice", name, "-t", sentence, "-o", path], check=True)

    return speak


def record(voice: Voice, sentences: list[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, sentence in enumerate(sentences, 1):
        with tempfile.NamedTemporaryFile(suffix=".wav") as spoken:
            voice(sentence, Path(spoken.name))
            # Piper peaks at full scale, which would read as clipping.
            encoding = ["-af", "volume=0.5", "-ar", "16000", "-b:a", "24k", "-metadata", "comment=synthetic speech"]
            command = ["ffmpeg", "-y", "-loglevel", "error", "-i", spoken.name, *encoding]
            subprocess.run([*command, folder / f"{number}.opus"], check=True)


def main() -> None:
    for name, model in MEMBERS.items():
        voice = piper_voice(model)
        record(voice, ENROLLMENT, DEMO / "voices" / name)
        record(voice, VISITS, DEMO / "visits" / name)
    for name in STRANGERS:
        record(flite_voice(name), VISITS, DEMO / "strangers" / name)


if __name__ == "__main__":
    main()
