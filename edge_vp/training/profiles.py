"""The recipes. Each is only parameters; a bundle carries its own copy."""

from edge_vp.features.cepstra import CepstraSettings
from edge_vp.features.detector import Detector
from edge_vp.features.frontend import FrontEnd
from edge_vp.features.spectrum import SpectrumSettings
from edge_vp.features.speech import SpeechSettings

PAPER_FRONT_END = FrontEnd(
    SpectrumSettings(window_ms=30, hop_ms=16, window="hamming", pre_emphasis=0.95, bands=16),
    (CepstraSettings(bands=16, static=11),),
    SpeechSettings(start_db=9, stay_db=3),
)
PAPER_UBM_COMPONENTS, PAPER_COMPONENTS, PAPER_CODEWORDS = 128, 32, 256
CODEWORDS_KEPT = 0.9

CODEWORDS = 6
INDEX_DIMENSIONS = 48


def default_front_end(detector: Detector) -> FrontEnd:
    return FrontEnd(
        SpectrumSettings(),
        (CepstraSettings(bands=40, static=32, root=0.15),),
        SpeechSettings(start_db=4, stay_db=0, start_logit=1.5, stay_logit=-0.5, settling_frames=40),
        detector,
        takes_narrowband=True,
    )
