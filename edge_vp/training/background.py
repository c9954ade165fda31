"""Background models: loading the shipped ones, and adapting them to speakers of one's own."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_vp.bundle.format import read
from edge_vp.bundle.schema import Background, EmbeddingMethod, MixtureMethod
from edge_vp.embedding import embed
from edge_vp.errors import EnrollmentError
from edge_vp.features.frontend import FrontEnd
from edge_vp.models.gmm import Gmm, fit_gmm
from edge_vp.parallel import Progress, each, silently
from edge_vp.training import profiles
from edge_vp.training.speech import find_speech

DATA = Path(__file__).parents[1] / "data"
LEAST_SPEAKERS = 20
_OWN_COMPONENTS = 8
_TOO_LITTLE = "the background holds too little speech; give each speaker 10 s or more"


@cache
def shipped_background(profile: str) -> Background:
    return read(DATA / f"{profile}.background", Background)[0]


def with_speakers(shipped: Background, voices: Sequence[np.ndarray], progress: Progress = silently) -> Background:
    """`voices` holds one recording for each speaker."""
    if len(voices) < LEAST_SPEAKERS:
        raise EnrollmentError(f"the background has {len(voices)} speakers; give it {LEAST_SPEAKERS} or more")
    front_end, method = shipped.front_end, shipped.method
    if not isinstance(method, EmbeddingMethod):
        return replace(shipped, method=paper_method(front_end, voices, progress))

    def embeddings(voice: np.ndarray) -> list[np.ndarray]:
        return [embed(method.encoder, piece) for piece in find_speech(front_end, [voice]).pieces]

    found = [embedding for some in each(embeddings, voices, "Background", progress) for embedding in some]
    if len(found) < 2 * LEAST_SPEAKERS:
        raise EnrollmentError(_TOO_LITTLE)
    # The shipped components and variances stay, as the calibration was fitted to them.
    back_end, *others = method.back_ends
    old, own = back_end.ubm, fit_gmm(back_end.directions(np.stack(found)), _OWN_COMPONENTS, tied=True)
    means = np.vstack((old.means, own.means))
    ubm = Gmm(np.hstack((old.weights, own.weights)) / 2, means, np.tile(old.variances[0], (len(means), 1)))
    return replace(shipped, method=replace(method, back_ends=(replace(back_end, ubm=ubm), *others)))


def paper_method(front_end: FrontEnd, voices: Sequence[np.ndarray], progress: Progress = silently) -> MixtureMethod:
    frames = np.concatenate(
        each(lambda voice: front_end.frames(voice).spoken().cepstra, voices, "Background", progress)
    )
    return MixtureMethod(fit_ubm(frames, profiles.PAPER_UBM_COMPONENTS), profiles.PAPER_COMPONENTS)


def fit_ubm(frames: np.ndarray, components: int) -> Gmm:
    if len(frames) < 20 * components:
        raise EnrollmentError(_TOO_LITTLE)
    rough = fit_gmm(np.ascontiguousarray(frames[::3]), components, iterations=12)
    return fit_gmm(frames, components, iterations=8, start=rough)
