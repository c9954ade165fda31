"""Sounds that are not speech, and the speech detector beside two libraries."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge_vp.features.frontend import FrontEnd
from edge_vp.training.background import shipped_background
from tools.benchmarks.common import attempts, cpu_ms, table
from tools.training.corpus import Corpus
from tools.training.sounds import synthetic_sound
from tools.trials.households import System
from tools.trials.people import People

Detector = Callable[[np.ndarray], float]
"""The share of a clip that is taken for speech."""


def ours(front_end: FrontEnd) -> Detector:
    return lambda clip: front_end.frames(clip).speech.mean()


def webrtc(clip: np.ndarray) -> float:
    import webrtcvad

    detector, pcm = webrtcvad.Vad(3), (clip.clip(-1, 1) * 32767).astype(np.int16)
    return np.mean([detector.is_speech(pcm[i : i + 480].tobytes(), 16000) for i in range(0, len(pcm) - 479, 480)])


def silero() -> Detector:
    import silero_vad
    import torch

    model = silero_vad.load_silero_vad(onnx=True)
    return lambda clip: float((model.audio_forward(torch.from_numpy(clip), 16000) > 0.5).float().mean())


def run(voices: Path, work: Path, network: Path, corpus: Corpus) -> str:
    rng, system = np.random.default_rng(2027), System(shipped_background("default"))
    sounds = {
        "recorded, held out": corpus.noises("report"),
        "music, held out": corpus.music("report"),
        "synthetic": [synthetic_sound(rng, 80_000) for _ in range(60)],
    }
    speech = {room: attempts(voices, room)[0][::6] for room in ("clean", "hallway")}
    detectors = {
        "default": ours(shipped_background("default").front_end),
        "paper profile (levels only)": ours(shipped_background("paper").front_end),
        "Silero": silero(),
        "WebRTC, mode 3": webrtc,
    }
    ms = cpu_ms(detectors, speech["clean"][:20])
    shares = [
        [
            name,
            *(f"{np.mean([detect(c) for c in clips]):.1%}" for clips in (speech | sounds).values()),
            f"{ms[name]:.1f}",
        ]
        for name, detect in detectors.items()
    ]
    header = ["detector", *(f"{room} speech" for room in speech), *sounds, "ms for 3 s"]

    everything, rows = [clip for clips in sounds.values() for clip in clips], []
    for room in ("clean", "hallway"):
        recognizer = system.recognizer(system.enroll(People.from_folder(voices / room)).values())
        named = sum(recognizer.identify(clip, 16000).speaker is not None for clip in everything)
        stream, events = recognizer.stream(), []
        for index in rng.permutation(720) % len(everything):
            events += stream.push(np.resize(everything[index], 80_000) * 10 ** -rng.uniform(0, 1.5))
        rows.append([room, f"{named} of {len(everything)}", len(events), sum(e.speaker is not None for e in events)])
    return table("Share of frames taken for speech", header, shares) + table(
        "Sounds against 26 people", ["enrolled in", "clips named", "events in an hour", "of them named"], rows
    )
