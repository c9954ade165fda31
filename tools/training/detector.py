"""Training of the speech detector, with PyTorch: whether anyone speaks, and how far above the noise."""

from collections.abc import Sequence

import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.nn import functional

from edge_vp.audio import SAMPLE_RATE
from edge_vp.features.detector import LOOKAHEAD_FRAMES, Detector, Layer, levelled_logs
from edge_vp.features.spectrum import SpectrumSettings, band_centres, de_emphasis, mel_power
from edge_vp.training import augmentation
from tools.training.corpus import Corpus, read
from tools.training.layers import Tdnn
from tools.training.sounds import synthetic_sound

SPECTRUM = SpectrumSettings()
WIDTH = 64
FRAMES, VOICES_A_BATCH, SOUNDS_A_BATCH = 140, 36, 28
VOICES, NOISES = 3000, 3500
HZ, POWER = band_centres(SPECTRUM.bands), de_emphasis(SPECTRUM)
_LEAST_RANGE_DB = 32
"""Speech is labelled by its level, which works only where the pauses are this much quieter."""


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.entry = Tdnn(2 * SPECTRUM.bands, WIDTH, (0, 1))
        self.blocks = nn.ModuleList(Tdnn(WIDTH, WIDTH, (0, gap, 2 * gap)) for gap in (1, 2, 4))
        self.sound = Tdnn(WIDTH, 32, (0, 8, 16, 22, 24))
        self.verdict = nn.Linear(32, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.entry(x)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.verdict(self.sound(hidden))

    def export(self) -> Detector:
        verdict = Layer(self.verdict.weight.T.detach().numpy(), self.verdict.bias.detach().numpy(), (0,))
        return Detector(self.entry.export(), tuple(b.export() for b in self.blocks), self.sound.export(), verdict)


class Examples:
    """Mixes speech and noise as band powers, which is cheap enough to make every example new."""

    def __init__(self, rng: np.random.Generator, corpus: Corpus) -> None:
        self.rng = rng
        speakers = corpus.speakers("train")
        odds = np.sqrt([1 if speaker.group == "commands" else 4 * len(speaker.files) for speaker in speakers])
        files = [rng.choice(speakers[i].files) for i in rng.choice(len(speakers), VOICES, p=odds / odds.sum())]
        self.voices = [voice for file in track(files, "Voices") if (voice := self._voice(read(file)))]
        recordings, music = corpus.noises("train"), corpus.music("train")
        self.noises = [self._unit(self._noise(recordings, music)) for _ in track(range(NOISES), "Noises")]
        self.microphones = [10 ** (augmentation.microphone_db(rng, HZ) / 10) for _ in range(NOISES)]

    def _noise(self, recordings: Sequence[np.ndarray], music: Sequence[np.ndarray]) -> np.ndarray:
        if (draw := self.rng.random()) < 0.85:
            return augmentation.some_noise(self.rng, 64000, recordings if draw < 0.55 else music)
        sound = synthetic_sound(self.rng, 48000)
        if self.rng.random() < 0.6:
            return augmentation.convolve(sound, augmentation.random_reverberation(self.rng))
        return sound

    def _unit(self, samples: np.ndarray) -> np.ndarray:
        mel = mel_power(samples, SPECTRUM)
        return mel / ((mel @ POWER).mean() + 1e-12)

    def _voice(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        samples = np.resize(samples, np.clip(len(samples), 2 * SAMPLE_RATE, 6 * SAMPLE_RATE))
        samples = augmentation.at_speed(samples, self.rng.uniform(0.85, 1.2))
        dry = self._unit(samples)
        level = 10 * np.log10(dry[:, 3:60] @ np.sqrt(POWER[3:60]) + 1e-9)
        quiet, loud = np.quantile(level, [0.15, 0.95])
        if loud - np.quantile(level, 0.04) < _LEAST_RANGE_DB:
            return None
        active = level > np.clip(quiet + 8, loud - 36, loud - 24)
        active &= np.convolve(active, np.ones(21), "same") > 6  # a click is not speech
        rooms = (augmentation.random_reverberation(self.rng) for _ in range(2))
        wet = [self._unit(augmentation.convolve(samples, room)) for room in rooms]
        return np.stack([dry, *wet]), np.convolve(active, np.ones(9), "same") > 1

    def _crop(self, length: int) -> np.ndarray:
        return (self.rng.integers(max(1, length - FRAMES)) + np.arange(FRAMES)) % length

    def _example(self, spoken: bool) -> tuple[np.ndarray, np.ndarray]:
        rng = self.rng
        noise = self.noises[rng.integers(len(self.noises))]
        noise = noise[self._crop(len(noise))] * 10 ** -(5 if rng.random() < 0.2 else rng.uniform(0.3, 3))
        speech, active = np.zeros_like(noise), np.zeros(FRAMES, bool)
        if spoken:
            copies, marks = self.voices[rng.integers(len(self.voices))]
            at = self._crop(len(marks))
            speech, active = copies[rng.integers(len(copies)), at], marks[at]
            if rng.random() < 0.15:
                late = rng.integers(70)
                speech[:late], active[:late] = 0, False
        mixed = ((speech + noise) * self.microphones[rng.integers(NOISES)]).astype(np.float32)
        if rng.random() < 0.1:  # a compressor or a gate
            mixed *= (mixed.sum(axis=1, keepdims=True) + 1e-9) ** rng.uniform(-0.7, 0.4)
        if rng.random() < 0.05:
            mixed[: rng.integers(40)] = 0
        share = active * (speech / (speech + noise + 1e-20))[:, 4:64].mean(1)
        truth = np.pad(np.stack([active, share], 1), ((LOOKAHEAD_FRAMES, 0), (0, 0)))[:FRAMES:2]
        return levelled_logs(mixed, np.zeros(1, np.float32)).reshape(FRAMES // 2, -1), truth.astype(np.float32)

    def batch(self) -> tuple[torch.Tensor, torch.Tensor]:
        x, truth = zip(*map(self._example, [True] * VOICES_A_BATCH + [False] * SOUNDS_A_BATCH), strict=True)
        return torch.from_numpy(np.stack(x)), torch.from_numpy(np.stack(truth))


def train_detector(corpus: Corpus, steps: int) -> Detector:
    torch.manual_seed(0)
    examples, network = Examples(np.random.default_rng(0), corpus), Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    for _ in track(range(steps), "Detector"):
        x, truth = examples.batch()
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(x), truth).backward()
        optimiser.step()
        schedule.step()
    return network.export()
