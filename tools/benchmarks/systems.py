"""The shipped systems, as the accuracy benchmarks use them."""

from collections.abc import Iterator
from pathlib import Path

from edge_vp.training.background import shipped_background
from edge_vp.training.network import with_network
from tools.trials.households import System
from tools.trials.memo import RememberingNetwork


def systems(work: Path, network: Path) -> Iterator[tuple[str, System]]:
    yield "default", System(shipped_background("default"))
    remembering = RememberingNetwork(model := network.read_bytes(), work / "network.sqlite")
    yield "with CAM++", System(with_network(shipped_background("default"), model, remembering), remembering)
