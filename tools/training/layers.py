"""What the detector and the encoder share in training."""

import torch
from torch import nn
from torch.nn import functional

from edge_vp.features.detector import Layer


class Tdnn(nn.Module):
    """A rectified causal convolution on (batch, time, channels)."""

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
        scale, shift = folded(self.norm)
        bias = self.linear.bias * scale + shift
        return Layer((self.linear.weight.T * scale).detach().numpy(), bias.detach().numpy(), self.taps)


def folded(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> tuple[torch.Tensor, torch.Tensor]:
    """The scale and shift that a trained batch normalisation amounts to."""
    scale = (norm.weight if norm.affine else 1) / (norm.running_var + norm.eps).sqrt()
    return scale, (norm.bias if norm.affine else 0) - norm.running_mean * scale
