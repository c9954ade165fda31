"""A DET curve beside the distributions of scores."""

import io

import numpy as np
from scipy.special import ndtri

from edge_vp.errors import EdgeVpError
from edge_vp.evaluation.figures import equal_error_rate, error_curve, own_pairs

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise EdgeVpError("plots need matplotlib; install edge-vp with the `plot` extra") from error

_PERCENTS = np.array([0.01, 0.1, 1, 5, 20, 50, 80])
_EDGE = 0.00005
"""Rates of 0 and 1 lie at infinity on a normal scale, so they are drawn this far inside."""


def draw(scores: np.ndarray, truth: np.ndarray, thresholds: dict[str, float], image_format: str) -> bytes:
    figure = Figure(figsize=(12, 5), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(5, 7))
    _draw_curve(left, scores, truth)
    _draw_scores(right, scores, truth, thresholds)
    image = io.BytesIO()
    figure.savefig(image, format=image_format, dpi=120)
    return image.getvalue()


def _deviates(rates: np.ndarray | float) -> np.ndarray:
    return ndtri(np.clip(rates, _EDGE, 1 - _EDGE))


def _draw_curve(axes: Axes, scores: np.ndarray, truth: np.ndarray) -> None:
    false_accepts, misses = error_curve(scores, truth)
    # From the threshold that admits everyone to the one that admits nobody.
    axes.step(_deviates(np.r_[1, false_accepts, 0]), _deviates(np.r_[0, misses, 1]), where="pre", linewidth=2)
    rate = equal_error_rate(scores, truth)
    axes.plot(_deviates(rate), _deviates(rate), "o", color="C3", label=f"equal error rate {rate:.1%}")
    ticks, labels = _deviates(_PERCENTS / 100), [f"{percent:g}" for percent in _PERCENTS]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    limits = (_deviates(0) - 0.1, ticks[-1])
    axes.set(xlim=limits, ylim=limits, xlabel="wrong pairs accepted (%)", ylabel="right pairs missed (%)")
    axes.set_title("DET over attempt-member pairs")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")


def _draw_scores(axes: Axes, scores: np.ndarray, truth: np.ndarray, thresholds: dict[str, float]) -> None:
    own = own_pairs(scores, truth)
    best_wrong = np.where(own, -np.inf, scores).max(axis=1)
    groups = {
        "members, as themselves": (scores[own], "C2"),
        "members, as the closest other": (best_wrong[(truth >= 0) & np.isfinite(best_wrong)], "C0"),
        "strangers, as the closest member": (best_wrong[truth < 0], "C3"),
    }
    bins = np.histogram_bin_edges(np.concatenate([values for values, _ in groups.values()]), 50).tolist()
    for label, (values, colour) in groups.items():
        if len(values):
            axes.hist(values, bins, color=colour, alpha=0.5, label=f"{label} ({len(values)})")
    for (kind, threshold), style in zip(thresholds.items(), ("--", ":"), strict=True):
        axes.axvline(threshold, color="black", linestyle=style, label=f"{kind} threshold {threshold:.1f}")
    axes.set(xlabel="score", ylabel="attempts", title="Scores")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.margins(y=0.35)
    axes.legend(loc="upper center", ncols=2)
