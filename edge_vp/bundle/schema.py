"""Everything that a bundle holds. A change here is a new format version."""

import msgspec
import numpy as np

from edge_vp.errors import BundleError
from edge_vp.features.encoder import Layer
from edge_vp.features.frontend import FrontEnd
from edge_vp.models.channel import Channel, Gallery
from edge_vp.models.gmm import Gmm
from edge_vp.models.vptree import VpTree


class View(msgspec.Struct, frozen=True):
    """One way to turn speech into a vector, and its say in the score."""

    channel: Channel
    weight: float


class VectorMethod(msgspec.Struct, frozen=True, tag="vectors"):
    """Views, in order: a supervector for each UBM, the encoder's pooled voice, then the network if there is one."""

    ubms: tuple[Gmm, ...]
    """One for each of the front end's cepstra, and a last one for the encoder's activations."""
    hidden_axes: Layer
    """Projects those activations on to their principal axes."""
    relevance: float
    views: tuple[View, ...]
    index_axes: np.ndarray
    """(dimensions, pooled voice) the projection in which layer 1 searches."""
    network: np.ndarray | None = None
    """The bytes of an ONNX model."""


class MixtureMethod(msgspec.Struct, frozen=True, tag="mixtures"):
    """A GMM a person, scored as a likelihood ratio against the UBM."""

    ubm: Gmm
    components: int


class Background(msgspec.Struct, frozen=True):
    """What is known before anyone enrolls."""

    profile: str
    credit: str
    front_end: FrontEnd
    method: VectorMethod | MixtureMethod


class Room(msgspec.Struct, frozen=True):
    """How a person's enrollment sounded."""

    speech: np.ndarray
    """(bands,) mean log power while speaking."""
    noise: np.ndarray
    """(bands,) power in the pauses."""
    decay_db: float
    """How far sound falls in 60 ms when it falls fastest."""


class Person(msgspec.Struct, frozen=True):
    name: str
    speech_s: float
    room: Room
    codebook: np.ndarray
    trials: tuple[np.ndarray, ...]
    """Summaries of a few attempts, with which this person plays a stranger to the others."""
    mixture: Gmm | None = None


class NoiseEffect(msgspec.Struct, frozen=True):
    """Noise blurs everyone, strangers too. This is by how much, between two clarities of speech."""

    noisy_clarity: float = 0
    enrolled_clarity: float = 0
    shift: float = 0
    """Of strangers' mean score, in spreads."""
    scale: float = 1
    """Of their spread."""


class Calibration(msgspec.Struct, frozen=True):
    """How strangers score in this household."""

    speech_s: np.ndarray
    stranger_means: np.ndarray
    """Of scores, at each length in `speech_s`."""
    stranger_spreads: np.ndarray
    noise: NoiseEffect = NoiseEffect()


class Rates(msgspec.Struct, frozen=True):
    """The share of strangers' attempts that may be admitted."""

    event: float = 0.01
    verify: float = 0.001

    def __post_init__(self) -> None:
        if not all(1e-6 <= rate <= 0.2 for rate in (self.event, self.verify)):
            raise BundleError("a false-accept rate must lie between 0.0001% and 20%")


class Bundle(msgspec.Struct, frozen=True):
    background: Background
    people: tuple[Person, ...]
    galleries: tuple[Gallery, ...]
    """For each view, a row a person. Empty for the mixture method."""
    tree: VpTree
    calibration: Calibration
    rates: Rates
    strangers: tuple[np.ndarray, ...]
    """Summaries of attempts by people who are not enrolled, recorded on site."""
