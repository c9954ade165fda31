"""The three shipped files, from a trained detector and encoder."""

from collections.abc import Sequence

import numpy as np

from edge_vp.bundle.schema import Background, DecisionRule, EmbeddingMethod
from edge_vp.embedding import embed
from edge_vp.embedding.encoder import Encoder
from edge_vp.embedding.network import Network
from edge_vp.features.frontend import FrontEnd
from edge_vp.models.backend import BackEnd, fit_back_end
from edge_vp.models.calibration import Calibration, conditions
from edge_vp.recognition.scoring import input_count
from edge_vp.training.background import paper_method
from edge_vp.training.cohort import StoredVoices
from edge_vp.training.network import NetworkBackground, with_network
from edge_vp.training.profiles import PAPER_FRONT_END
from tools.training.calibration import calibrated
from tools.training.cohort import varied_speech
from tools.training.corpus import Corpus, read
from tools.trials.people import People

Groups = Sequence[tuple[str, dict[str, People]]]
CREDIT = (
    "Trained on Common Voice (CC0), LibriSpeech (Panayotov and others, 2015; CC BY 4.0), Speech Commands (Warden, "
    "2018; CC BY 4.0), speechocean762 (Zhang and others, 2021), ESC-10 (Piczak, 2015; CC BY 3.0), IR-Library (MIT), "
    "Blanket's sounds (CC0 and CC BY) and HyperRogue's music (CC BY-SA 3.0), all cut and altered."
)
_SPEAKERS, _CLIPS, _SHRINKAGE = 1200, 6, 0.5
_COHORT_SPEAKERS = 300
_UNFITTED = DecisionRule(0, 1)


def encoder_back_end(corpus: Corpus, front_end: FrontEnd, encoder: Encoder) -> BackEnd:
    clips = (mel for speaker in varied_speech(corpus, front_end, _SPEAKERS, _CLIPS) for mel in speaker)
    embeddings = np.stack([embed(encoder, front_end.frames_of_speech(mel)) for mel in clips])
    return fit_back_end(embeddings, np.arange(len(embeddings)) // _CLIPS, _SHRINKAGE)


def default_background(corpus: Corpus, front_end: FrontEnd, encoder: Encoder, groups: Groups) -> Background:
    method = EmbeddingMethod(encoder, (encoder_back_end(corpus, front_end, encoder),))
    return calibrated(Background("default", CREDIT, front_end, method, _blank(1), _UNFITTED), None, groups)


def paper_background(corpus: Corpus, groups: Groups) -> Background:
    method = paper_method(PAPER_FRONT_END, [read(speaker.files[0]) for speaker in corpus.background()])
    return calibrated(Background("paper", CREDIT, PAPER_FRONT_END, method, _blank(0), _UNFITTED), None, groups)


def network_background(
    corpus: Corpus, default: Background, model: bytes, network: Network, groups: Groups
) -> NetworkBackground:
    pairs = varied_speech(corpus, default.front_end, _COHORT_SPEAKERS, 2)
    blank = NetworkBackground(_blank(2), _UNFITTED, StoredVoices.of([mel for pair in pairs for mel in pair]))
    fitted = calibrated(with_network(default, model, network, shipped=blank), network, groups)
    return NetworkBackground(fitted.calibration, fitted.rule, blank.cohort)


def _blank(back_ends: int) -> Calibration:
    return Calibration(np.zeros((input_count(back_ends), len(conditions(1, 0))), np.float32))
