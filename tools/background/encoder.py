"""Training of the encoder, with PyTorch: who speaks, whether anyone does, and how far above the noise."""

from collections.abc import Sequence

import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.nn import functional

from edge_vp.features.encoder import LOOKAHEAD_FRAMES, Encoder, Layer, encoder_input
from edge_vp.features.spectrum import SpectrumSettings, band_centres, de_emphasis, mel_power
from edge_vp.training import rooms
from tools.background.sounds import synthetic_sound

SPECTRUM = SpectrumSettings()
SPEEDS = (0.82, 0.88, 0.94, 1, 1.06, 1.13, 1.2)
WIDTH, VOICE_WIDTH, EMBEDDING_WIDTH = 128, 256, 128
FRAMES, VOICES_A_BATCH, SOUNDS_A_BATCH = 140, 56, 12
HZ, POWER = band_centres(SPECTRUM.bands), de_emphasis(SPECTRUM)


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, taps: tuple[int, ...]) -> None:
        super().__init__()
        self.taps = taps
        self.linear = nn.Linear(inputs * len(taps), outputs)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        past = functional.pad(x, (0, 0, max(self.taps), 0))
        y = self.linear(torch.cat([past[:, tap : tap + x.shape[1]] for tap in self.taps], -1))
        return self.norm(y.flatten(0, 1)).view(y.shape).relu()

    def export(self) -> Layer:
        scale = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        bias = (self.linear.bias - self.norm.running_mean) * scale + self.norm.bias
        return Layer((self.linear.weight.T * scale).detach().numpy(), bias.detach().numpy(), self.taps)


class Network(nn.Module):
    def __init__(self, people: int) -> None:
        super().__init__()
        self.entry = Convolution(2 * SPECTRUM.bands, WIDTH, (0, 1))
        self.blocks = nn.ModuleList(Convolution(WIDTH, WIDTH, (0, gap, 2 * gap)) for gap in (1, 2, 3))
        self.voice = Convolution(WIDTH, VOICE_WIDTH, (0,))
        self.sound = Convolution(WIDTH, 32, (0, 8, 16, 22, 24))
        self.verdict = nn.Linear(32, 2)
        # Only training uses these two: recognition pools the voice branch itself.
        self.embed = nn.Sequential(
            nn.BatchNorm1d(2 * VOICE_WIDTH),
            nn.Dropout(0.15),
            nn.Linear(2 * VOICE_WIDTH, EMBEDDING_WIDTH),
            nn.BatchNorm1d(EMBEDDING_WIDTH),
        )
        self.people = nn.Parameter(0.1 * torch.randn(people, EMBEDDING_WIDTH))

    def loss(self, x: torch.Tensor, truth: torch.Tensor, people: torch.Tensor, margin: float) -> torch.Tensor:
        hidden = self.entry(x)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        voice = self.voice(hidden[: len(people)])
        weights = functional.normalize(truth[: len(people), None, :, 0] + 0.01, p=1, dim=2)
        mean = weights @ voice
        spread = (weights @ voice.square() - mean.square()).clamp(min=1e-4).sqrt()
        embedding = self.embed(torch.cat([mean, spread], 2)[:, 0])
        cosine = functional.normalize(embedding) @ functional.normalize(self.people).T
        who = functional.cross_entropy(25 * (cosine - margin * functional.one_hot(people, len(self.people))), people)
        return who + 6 * functional.binary_cross_entropy_with_logits(self.verdict(self.sound(hidden)), truth)

    def export(self) -> Encoder:
        verdict = Layer(self.verdict.weight.T.detach().numpy(), self.verdict.bias.detach().numpy(), (0,))
        blocks = tuple(block.export() for block in self.blocks)
        return Encoder(self.entry.export(), blocks, self.voice.export(), self.sound.export(), verdict)


class Examples:
    """Mixes speech and noise as band powers, which is cheap enough to make every example new."""

    def __init__(self, rng: np.random.Generator, voices: Sequence[np.ndarray], noises: Sequence[np.ndarray]) -> None:
        self.rng = rng
        self.people = [self._person(rooms.at_speed(x, speed)) for x in track(voices, "Rooms") for speed in SPEEDS]
        self.noises = [self._unit(self._noise(noises)) for _ in track(range(2500), "Noises")]

    def _noise(self, recordings: Sequence[np.ndarray]) -> np.ndarray:
        if self.rng.random() < 0.75:
            return rooms.some_noise(self.rng, 64000, recordings)
        sound = synthetic_sound(self.rng, 48000)
        return rooms.convolve(sound, rooms.random_reverberation(self.rng)) if self.rng.random() < 0.6 else sound

    def _unit(self, samples: np.ndarray) -> np.ndarray:
        mel = mel_power(samples, SPECTRUM)
        return mel / ((mel @ POWER).mean() + 1e-12)

    def _person(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        dry = self._unit(samples)
        wet = [self._unit(rooms.convolve(samples, rooms.random_reverberation(self.rng))) for _ in range(5)]
        level = 10 * np.log10(dry.sum(1) + 1e-9)
        quiet, loud = np.quantile(level, [0.03, 0.95])
        active = level > np.clip(quiet + 8, loud - 40, loud - 22)
        return np.stack([dry, *wet]), np.convolve(active, np.ones(9), "same") > 1

    def _crop(self, length: int) -> np.ndarray:
        return (self.rng.integers(max(1, length - FRAMES)) + np.arange(FRAMES)) % length

    def _example(self, person: int | None) -> tuple[np.ndarray, np.ndarray]:
        rng = self.rng
        noise = self.noises[rng.integers(len(self.noises))]
        noise = noise[self._crop(len(noise))] * 10 ** -(5 if rng.random() < 0.2 else rng.uniform(0.3, 3))
        speech, active = np.zeros_like(noise), np.zeros(FRAMES, bool)
        if person is not None:
            copies, marks = self.people[person]
            at = self._crop(len(marks))
            speech, active = copies[0 if rng.random() < 0.25 else rng.integers(1, len(copies)), at], marks[at]
            if rng.random() < 0.15:
                late = rng.integers(70)
                speech[:late], active[:late] = 0, False
        gain_db = rooms.equaliser_db(rng, HZ, rng.uniform(0, 3.5))
        if rng.random() < 0.06:
            gain_db -= 60 * (rng.uniform(3400, 7000) < HZ)
        if rng.random() < 0.2:
            gain_db -= 10 * np.log10(1 + (rng.uniform(80, 300) / HZ) ** 4)
        mixed = ((speech + noise) * 10 ** (gain_db / 10)).astype(np.float32)
        if rng.random() < 0.05:
            mixed[: rng.integers(40)] = 0
        share = active * (speech / (speech + noise + 1e-20))[:, 4:64].mean(1)
        truth = np.pad(np.stack([active, share], 1), ((LOOKAHEAD_FRAMES, 0), (0, 0)))[:FRAMES:2]
        return encoder_input(mixed), truth.astype(np.float32)

    def batch(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        people = self.rng.integers(len(self.people), size=VOICES_A_BATCH)
        x, truth = zip(*map(self._example, [*people, *[None] * SOUNDS_A_BATCH]), strict=True)
        return torch.from_numpy(np.stack(x)), torch.from_numpy(np.stack(truth)), torch.from_numpy(people)


def train_encoder(voices: Sequence[np.ndarray], noises: Sequence[np.ndarray], steps: int = 7000) -> Encoder:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the order of sums, and so the result, would depend on the number of threads
    examples = Examples(np.random.default_rng(0), voices, noises)
    network = Network(len(examples.people))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.1)
    for step in track(range(steps), "Encoder"):
        optimiser.zero_grad()
        network.loss(*examples.batch(), margin=0.15 * min(1, 3 * step / steps)).backward()
        optimiser.step()
        schedule.step()
    return network.export()
