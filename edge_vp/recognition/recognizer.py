"""The way in for the API, the command line and the daemon."""

import unicodedata
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import converted_blocks
from edge_vp.bundle.format import read
from edge_vp.bundle.schema import Bundle
from edge_vp.errors import BundleError, EdgeVpError
from edge_vp.features.frontend import FrameStream
from edge_vp.recognition.budget import fit_budget
from edge_vp.recognition.evidence import Evidence
from edge_vp.recognition.judge import Judge
from edge_vp.recognition.result import Result
from edge_vp.recognition.shortlist import Effort
from edge_vp.recognition.stream import Stream, Verification

_PAPER_REMEDY = "the paper profile is for comparison, not for locks; build again with --profile default"


class Recognizer:
    """Tells which of a bundle's people is speaking. Threads may share one, each with its own streams."""

    def __init__(self, bundle: Bundle, bundle_id: str = "") -> None:
        self.judge = Judge(bundle)
        self.bundle_id = bundle_id
        self.names = self.judge.names
        self.has_network = self.judge.summariser.network is not None
        self.cannot_grant = _PAPER_REMEDY if bundle.background.profile == "paper" else None
        """Why this bundle must not open a lock, with the remedy; None if it may."""

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        content = read(Path(path), Bundle)
        try:
            return cls(*content)
        except BundleError as error:
            raise BundleError(f"{path}: {error}") from error

    def identify(self, samples: ArrayLike, sample_rate: int, *, all_scores: bool = False) -> Result:
        """Judge samples of shape (n,) or (n, channels) as one attempt, on their first 10 s of speech."""
        return self._identify(converted_blocks(samples, sample_rate), all_scores)

    def identify_file(self, path: str | PathLike[str], *, all_scores: bool = False) -> Result:
        """The same for an audio file, which is read no further than needed."""
        from edge_vp.audio.files import read_blocks  # the decoder is large, and the daemon has no use for it

        return self._identify(read_blocks(Path(path)), all_scores)

    def stream(self, sample_rate: int = SAMPLE_RATE) -> Stream:
        return Stream(self.judge, sample_rate)

    def verification(self, speaker: str | None = None, sample_rate: int = SAMPLE_RATE) -> Verification:
        """One attempt at the rate for locks: by the claimed speaker, or by anyone enrolled."""
        if speaker is None:
            return Verification(self.judge, None, sample_rate)
        name = unicodedata.normalize("NFC", speaker)
        if name not in self.names:
            raise EdgeVpError(f"{speaker!r} is not enrolled; claim one of the bundle's names")
        return Verification(self.judge, self.names.index(name), sample_rate)

    def fit_budget(self, budget_ms: float) -> Effort:
        """Time this device, and from now on spend the largest effort that fits."""
        self.judge.effort = fit_budget(self.judge, budget_ms)
        return self.judge.effort

    def _identify(self, blocks: Iterable[np.ndarray], all_scores: bool) -> Result:
        stream, first_frame = FrameStream(self.judge.bundle.background.front_end), 0
        evidence = Evidence(self.judge.summariser)
        for frames in map(stream.push, blocks):
            evidence.add(frames, frames.speech.nonzero()[0][: evidence.room_for()], first_frame)
            first_frame += frames.size
            if not evidence.room_for():
                break
        return self.judge.decide(evidence, self.judge.bundle.rates.event, everyone=all_scores)
