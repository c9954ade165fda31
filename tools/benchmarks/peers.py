"""The yardsticks, on one thread, each used as its own examples use it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge_vp.models.vectors import unit
from tools.benchmarks.common import Recordings

Embed = Callable[[np.ndarray], np.ndarray]


class Sherpa:
    def __init__(self, model: Path) -> None:
        import sherpa_onnx

        settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(model), num_threads=1)
        self.extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)

    def hear(self, samples: np.ndarray) -> object:
        """The part of the work that can be done while the audio arrives."""
        stream = self.extractor.create_stream()
        stream.accept_waveform(16000, samples)
        stream.input_finished()
        return stream

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        return np.array(self.extractor.compute(self.hear(samples)))


def resemblyzer() -> Embed:
    import resemblyzer
    import torch

    torch.set_num_threads(1)
    encoder = resemblyzer.VoiceEncoder("cpu", verbose=False)
    return lambda samples: encoder.embed_utterance(resemblyzer.preprocess_wav(samples))


def enrolled(embed: Embed, people: Recordings) -> np.ndarray:
    """One unit vector a person, to be compared by cosine."""
    return unit(np.array([unit(np.array([embed(x) for x in own])).mean(axis=0) for own in people.values()]))
