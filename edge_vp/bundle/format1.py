"""Format 1 as it was stored, and its migration. Its people keep their models, and so their scores."""

import msgspec
import numpy as np

from edge_vp.bundle import schema
from edge_vp.embedding.format1 import Supervectors
from edge_vp.features.cepstra import CepstraSettings
from edge_vp.features.detector import Detector, Layer
from edge_vp.features.frontend import FrontEnd
from edge_vp.features.spectrum import SpectrumSettings
from edge_vp.features.speech import SpeechSettings
from edge_vp.models.calibration import ScoreNormalisation
from edge_vp.models.channel import Gallery
from edge_vp.models.gmm import Gmm
from edge_vp.models.vptree import VpTree

_RULE = schema.DecisionRule(offset=0.65, slope=0.46, lead=0.5, floor=1.5, early_share=0.25, full_rate_s=10)


class _Encoder(msgspec.Struct):
    entry: Layer
    blocks: tuple[Layer, ...]
    voice: Layer
    sound: Layer
    verdict: Layer


class _FrontEnd(msgspec.Struct):
    spectrum: SpectrumSettings
    cepstra: tuple[CepstraSettings, ...]
    speech: SpeechSettings
    encoder: _Encoder | None = None


class _VectorMethod(msgspec.Struct, tag="vectors"):
    ubms: tuple[Gmm, ...]
    hidden_axes: Layer
    relevance: float
    views: tuple[schema.View, ...]
    index_axes: np.ndarray
    network: np.ndarray | None = None


class _Background(msgspec.Struct):
    profile: str
    credit: str
    front_end: _FrontEnd
    method: _VectorMethod | schema.MixtureMethod

    def migrated(self, calibration: ScoreNormalisation) -> schema.Background:
        old, encoder = self.method, self.front_end.encoder
        detector = Detector(encoder.entry, encoder.blocks, encoder.sound, encoder.verdict, True) if encoder else None
        front_end = FrontEnd(self.front_end.spectrum, self.front_end.cepstra, self.front_end.speech, detector)
        method: schema.SupervectorMethod | schema.MixtureMethod
        if isinstance(old, schema.MixtureMethod):
            method = old
        elif encoder:
            supervectors = Supervectors(old.ubms, old.hidden_axes, old.relevance, encoder.voice)
            method = schema.SupervectorMethod(supervectors, old.views, old.index_axes, old.network)
        else:
            raise ValueError("its encoder is missing")
        return schema.Background(self.profile, self.credit, front_end, method, calibration, _RULE)


class _Person(msgspec.Struct):
    """Their room is not read: it served only to calibrate."""

    name: str
    speech_s: float
    codebook: np.ndarray
    trials: tuple[np.ndarray, ...]
    mixture: Gmm | None = None


class Bundle(msgspec.Struct):
    background: _Background
    people: tuple[_Person, ...]
    galleries: tuple[Gallery, ...]
    tree: VpTree
    calibration: ScoreNormalisation
    rates: schema.Rates
    strangers: tuple[np.ndarray, ...]

    def migrated(self) -> schema.Bundle:
        people = tuple(
            schema.Person(
                person.name,
                person.speech_s,
                person.codebook,
                person.trials,
                frame_model=schema.FrameModel(person.mixture) if person.mixture else None,
                supervectors=tuple(gallery.row(index) for gallery in self.galleries),
            )
            for index, person in enumerate(self.people)
        )
        return schema.Bundle(self.background.migrated(self.calibration), people, self.tree, self.rates, self.strangers)
