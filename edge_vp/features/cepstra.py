"""Mel band powers to cepstra and their changes over time."""

from functools import cache

import msgspec
import numpy as np

from edge_vp.features.encoder import LOOKAHEAD_FRAMES
from edge_vp.features.history import History
from edge_vp.features.spectrum import SILENT_POWER, SpectrumSettings, band_centres, triangles
from edge_vp.models.dense import Dense
from edge_vp.simd import exp, kernel

_SPAN = 2 * LOOKAHEAD_FRAMES + 1


class CepstraSettings(msgspec.Struct, frozen=True):
    """With `root` at 0 these are ordinary MFCCs. The static ones leave out c0, so gain has no effect."""

    bands: int
    static: int
    deltas: int = 0
    accelerations: int = 0
    delta_frames: int = 2
    root: float = 0
    """The static ones use this power in place of the logarithm, so the valleys that noise fills count for less."""

    @property
    def width(self) -> int:
        return self.static + self.deltas + self.accelerations


@cache
def _tables(spectrum: SpectrumSettings, settings: CepstraSettings) -> tuple[Dense, Dense, np.ndarray]:
    bands = settings.bands
    pooling = triangles(band_centres(spectrum.bands), bands)
    orders = np.r_[1 : settings.static + 1, : settings.deltas, : settings.accelerations]
    cosines = np.sqrt(2 / bands) * np.cos(np.pi * (np.arange(bands)[:, None] + 0.5) * orders / bands)
    if settings.root:
        rooted = np.arange(settings.width) < settings.static
        cosines = np.vstack((cosines * ~rooted, cosines * rooted * bands**settings.root / settings.root))

    def slope(frames: int) -> np.ndarray:
        ramp = np.arange(-frames, frames + 1.0)
        return ramp / (ramp @ ramp)

    shapes = [np.ones(1), slope(settings.delta_frames), np.convolve(slope(settings.delta_frames), slope(2))]
    filters = np.stack([np.pad(shape, (_SPAN - len(shape)) // 2) for shape in shapes], axis=1)
    filters = np.repeat(filters, [settings.static, settings.deltas, settings.accelerations], axis=1)
    pool = Dense(pooling, np.full(bands, SILENT_POWER), pad=SILENT_POWER)
    return pool, Dense.linear(cosines), np.ascontiguousarray(filters, np.float32)


class CepstraStream:
    """Its output is LOOKAHEAD_FRAMES behind its input."""

    def __init__(self, spectrum: SpectrumSettings, settings: CepstraSettings) -> None:
        self._settings = settings
        self._pool, self._transform, self._filters = _tables(spectrum, settings)
        self._history = History(_SPAN - 1)

    def push(self, mel: np.ndarray) -> np.ndarray:
        power = self._pool(mel)
        compressed = np.log(power)
        if self._settings.root:
            compressed = _with_roots(power, compressed, self._settings.bands, self._settings.root)
        return _filter(self._history.extend(self._transform(compressed)), self._filters)


@kernel()
def _with_roots(power: np.ndarray, logs: np.ndarray, bands: int, root: float) -> np.ndarray:
    """Each band's log, and then the root of its share of the frame's power."""
    out = np.empty((len(power), 2 * bands), np.float32)
    for t in range(len(power)):
        total, roots = np.float32(0), out[t, bands:]
        for i in range(bands):
            total += power[t, i]
            out[t, i] = logs[t, i]
        level = np.log(total)
        for i in range(bands):
            roots[i] = exp(np.float32(root) * (logs[t, i] - level))
    return out


@kernel()
def _filter(x: np.ndarray, filters: np.ndarray) -> np.ndarray:
    span, width = filters.shape
    out = np.zeros((len(x) - span + 1, width), np.float32)
    for t in range(len(out)):
        for k in range(span):
            for i in range(width):
                out[t, i] += filters[k, i] * x[t + k, i]
    return out
