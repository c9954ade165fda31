"""The GMM supervector: how far MAP adaptation to the speech moves the means of a UBM over cepstra."""

import msgspec
import numpy as np

from edge_vp.features.frontend import Frames
from edge_vp.models.gmm import Gmm, supervector

LEAST_SHARE_LOGIT = -0.5
"""Frames that noise drowns are left out."""


class Supervector(msgspec.Struct, frozen=True):
    ubm: Gmm
    relevance: float

    def start(self) -> "SupervectorPool":
        return SupervectorPool(self)


class SupervectorPool:
    def __init__(self, model: Supervector) -> None:
        self._model, self._statistics = model, model.ubm.empty_statistics(model.ubm.means.shape[1])

    def add(self, spoken: Frames) -> None:
        self._model.ubm.accumulate(spoken.cepstra.compress(spoken.share_logit > LEAST_SHARE_LOGIT, 0), self._statistics)

    def embedding(self) -> np.ndarray:
        return supervector(self._model.ubm, self._statistics, self._model.relevance)
