"""The recipes. Each is only parameters; a bundle carries its own copy."""

from edge_vp.features.cepstra import CepstraSettings
from edge_vp.features.encoder import Encoder
from edge_vp.features.frontend import FrontEnd
from edge_vp.features.spectrum import SpectrumSettings
from edge_vp.features.speech import SpeechSettings
from edge_vp.models.channel import ChannelRecipe

PAPER_FRONT_END = FrontEnd(
    SpectrumSettings(window_ms=30, hop_ms=16, window="hamming", pre_emphasis=0.95, bands=16),
    (CepstraSettings(bands=16, static=11),),
    SpeechSettings(start_db=9, stay_db=3),
)
PAPER_UBM_COMPONENTS, PAPER_COMPONENTS, PAPER_CODEWORDS = 128, 32, 256
CODEWORDS_KEPT = 0.9

UBM_COMPONENTS = (256, 256, 64)
HIDDEN_DIMENSIONS = 64
RELEVANCE = 2.0
CODEWORDS = 6
INDEX_DIMENSIONS = 48
SUPERVECTOR_CHANNEL = ChannelRecipe(rank=64, softness=3.0, crowd_rank=48, crowd_power=0.7)
VOICE_CHANNEL, VOICE_WEIGHT = ChannelRecipe(rank=256, softness=0.3), 1.5
NETWORK_CHANNEL, NETWORK_WEIGHT = ChannelRecipe(rank=16, softness=2.0), 14.0


def default_front_end(encoder: Encoder) -> FrontEnd:
    """Two sets of cepstra whose errors differ: one is coarse and stands up to noise, and one is fine."""
    return FrontEnd(
        SpectrumSettings(),
        (
            CepstraSettings(36, 20, deltas=18, accelerations=10, delta_frames=3, root=0.15),
            CepstraSettings(44, 26, deltas=22, root=0.05),
        ),
        SpeechSettings(start_db=4, stay_db=0, start_logit=1.5, stay_logit=-0.5, settling_frames=40),
        encoder,
    )
