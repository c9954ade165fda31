"""Testing whether audio holds an expected string of digits and nothing else, with PocketSphinx's English model."""

from collections.abc import Generator
from typing import Any

import numpy as np

from edge_vp.antispoofing.fingerprint import local_mean
from edge_vp.errors import ConfigError
from edge_vp.features.spectrum import SpectrumSettings, band_centres

SPECTRUM = SpectrumSettings(window="hamming")
STEP_FRAMES = 10
Spans = list[tuple[int, int]]

_PRONUNCIATIONS = {
    "0": "Z IH R OW",
    "0(2)": "Z IY R OW",
    "0(3)": "OW",
    "1": "W AH N",
    "2": "T UW",
    "3": "TH R IY",
    "4": "F AO R",
    "5": "F AY V",
    "6": "S IH K S",
    "7": "S EH V AH N",
    "8": "EY T",
    "9": "N AY N",
}
_OTHER_SOUNDS = ("AA", "AE", "AH", "ER", "IY", "L", "M", "SH", "K", "D")
# Prior probabilities. The expected digits win unless something else fits better by more than these.
_DEPARTURE, _OTHER_DIGIT, _OTHER_SOUND = 1e-37, 1e-4, 1e-9
_BEAM, _WORD_BEAM = 1e-80, 1e-62
_SHORTEST_FRAMES, _LONGEST_FRAMES = 9, 110
_WORST_FIT, _WORST_DIGIT_FIT = -0.0052, -0.0085
"""Mean log acoustic score of a frame. Other speech can be forced onto the digits, but fits them badly."""

_BANDS, _CEPSTRA, _LIFTER, _LOWEST_HZ, _HIGHEST_HZ = 25, 13, 22, 130, 6800  # as the model was trained
_ECHO_SHARE, _NOISE_SHARE, _LEAST_GAIN = 0.7, 1.5, 0.08
_ECHO_FRAMES = 0.2 * 0.8 ** np.arange(20)
_ECHO_DELAY_FRAMES = 5


class DigitTest:
    """One test at a time: beginning another abandons the one before."""

    def __init__(self) -> None:
        try:
            from pocketsphinx import Decoder
        except ImportError as error:
            raise ConfigError("a spoken challenge needs PocketSphinx; install edge-vp[challenge]") from error
        self._decoder: Any = Decoder(
            lm=None, dict=None, loglevel="FATAL", bestpath=False, topn=2, beam=_BEAM, pbeam=_BEAM, wbeam=_WORD_BEAM
        )
        self._decoder.config["cmn"] = "none"  # the model's own settings override the constructor's
        self._decoder.reinit_feat()
        for word, phones in (_PRONUNCIATIONS | {sound: sound for sound in _OTHER_SOUNDS}).items():
            self._decoder.add_word(word, phones, False)
        self._decoding = False

    def expect(self, phrase: str) -> None:
        """The grammar is the phrase, which may be left at any point for a loop of any digits and sounds."""
        self._end()
        said, loop, final = len(phrase), len(phrase) + 1, len(phrase) + 2
        transitions = [
            *((at, at + 1, 1.0, digit) for at, digit in enumerate(phrase)),
            *((at, loop, _DEPARTURE) for at in range(said + 1)),
            *((loop, loop, _OTHER_DIGIT, digit) for digit in "0123456789"),
            *((loop, loop, _OTHER_SOUND, sound) for sound in _OTHER_SOUNDS),
            (said, final, 1.0),
            (loop, final, 1.0),
        ]
        self._decoder.add_fsg("phrase", self._decoder.create_fsg("phrase", 0, final, transitions))
        self._decoder.activate_search("phrase")
        self._phrase = phrase

    def align(self, mel: np.ndarray, speech: slice) -> Generator[None, None, Spans | None]:
        """The frames of each digit, or None. It yields every STEP_FRAMES, so that a caller can pace it."""
        self._end()
        features = cepstra(mel, speech)
        self._decoder.start_utt()
        self._decoding = True
        for start in range(0, len(features), STEP_FRAMES):
            yield
            self._decoder.process_cep(features[start : start + STEP_FRAMES].tobytes())
        self._end()
        words = [word for word in self._decoder.seg() or () if word.word[0].isalnum()]
        spans = [(word.start_frame, word.end_frame + 1) for word in words]
        if "".join(word.word.partition("(")[0] for word in words) != self._phrase:
            return None
        lengths, scores = np.diff(spans)[:, 0], np.log([max(word.ascore, 1e-300) for word in words])
        fits = scores.sum() / lengths.sum() > _WORST_FIT and (scores / lengths).min() > _WORST_DIGIT_FIT
        return spans if fits and lengths.min() >= _SHORTEST_FRAMES and lengths.max() <= _LONGEST_FRAMES else None

    def _end(self) -> None:
        if self._decoding:
            self._decoding = False
            self._decoder.end_utt()


def cepstra(mel: np.ndarray, speech: slice) -> np.ndarray:
    """The model's features, less noise and late reverberation: it was trained on neither, and a hall has both."""
    edges = np.linspace(np.log1p(_LOWEST_HZ / 700), np.log1p(_HIGHEST_HZ / 700), _BANDS + 2)
    distances = np.abs(np.log1p(band_centres(SPECTRUM.bands) / 700)[:, None] - edges[1:-1]) / (edges[1] - edges[0])
    power = (mel @ np.maximum(0, 1 - distances) + 1e-8 * mel.max() + 1e-20).astype(np.float32)
    unwanted = np.tile(_NOISE_SHARE * np.percentile(local_mean(power, 2, 2, 0), 15, axis=0), (len(power), 1))
    for delay, share in enumerate(_ECHO_SHARE * _ECHO_FRAMES, _ECHO_DELAY_FRAMES):
        unwanted[delay:] += share * power[:-delay]
    gain = np.maximum(1 - unwanted / local_mean(power, 1, 1, 0), _LEAST_GAIN).astype(np.float32)
    orders = np.arange(_CEPSTRA)
    basis = np.cos(np.pi / _BANDS * np.outer(np.arange(_BANDS) + 0.5, orders)) * np.sqrt((1 + (orders > 0)) / _BANDS)
    features = np.log(power * local_mean(gain, 0, 0, 2)) @ (
        basis * (1 + _LIFTER / 2 * np.sin(np.pi * orders / _LIFTER))
    )
    return (features - features[speech].mean(axis=0)).astype(np.float32)
