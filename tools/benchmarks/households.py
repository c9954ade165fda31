"""Recognisers for any choice of the trial's people, each enrolled only once."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from edge_vp import Recognizer
from edge_vp.bundle.schema import Rates
from edge_vp.models.network import Network
from edge_vp.parallel import each, silently
from edge_vp.recognition.summaries import Summariser
from edge_vp.training.background import shipped_background
from edge_vp.training.enrollment import Member, enroll
from edge_vp.training.household import assemble
from edge_vp.training.network import with_network
from tools.benchmarks.common import Recordings, recordings


class Remembering:
    """Runs the network once on any input, since every household hears the same attempts. Not for timing."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._known: dict[int, np.ndarray] = {}

    def embed(self, mel: np.ndarray) -> np.ndarray:
        key = hash(mel.tobytes())
        if key not in self._known:
            self._known[key] = self._network.embed(mel)
        return self._known[key]


class Households:
    def __init__(self, voices: Path, profile: str, network: Path | None) -> None:
        background = shipped_background(profile)
        self.summariser = Summariser(with_network(background, network, silently) if network else background)
        if self.summariser.network:
            self.summariser.network = Remembering(self.summariser.network)
        self.members = cache(lambda room: self.enroll(recordings(voices / room / "enroll")))
        self.everyone = cache(lambda room: self.of(self.members(room)))

    def enroll(self, people: Recordings) -> list[Member]:
        return each(lambda name: enroll(self.summariser, name, people[name]), list(people))

    def of(self, members: Sequence[Member]) -> Recognizer:
        recognizer = Recognizer(assemble(self.summariser, members, Rates()))
        recognizer.judge.summariser = self.summariser
        return recognizer


households = cache(Households)
