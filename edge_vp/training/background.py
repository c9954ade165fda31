"""Background models: loading the shipped ones, and training others."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from edge_vp.bundle.format import read
from edge_vp.bundle.schema import Background, MixtureMethod, VectorMethod, View
from edge_vp.errors import EnrollmentError
from edge_vp.features.encoder import Layer
from edge_vp.features.frontend import Frames, FrontEnd
from edge_vp.models.channel import ChannelRecipe, class_means, fit_channel, principal_axes, unit
from edge_vp.models.gmm import Gmm, fit_gmm
from edge_vp.parallel import Progress, each, silently
from edge_vp.recognition.summaries import Summariser, ubm_inputs
from edge_vp.training import profiles, rooms

DATA = Path(__file__).parents[1] / "data"
LEAST_SPEAKERS = 20
_SPEEDS, _COPIES = (1, 0.9, 1.1), 8
_UBM_FRAMES = 400_000
_MOST_PIECES = 11_000


@cache
def shipped_background(profile: str) -> Background:
    return read(DATA / f"{profile}.background", Background)[0]


def train_background(
    profile: str,
    front_end: FrontEnd,
    voices: Sequence[np.ndarray],
    credit: str,
    *,
    noises: Sequence[np.ndarray] = (),
    progress: Progress = silently,
) -> Background:
    """`voices` holds one recording for each speaker."""
    if len(voices) < LEAST_SPEAKERS:
        raise EnrollmentError(f"the background has {len(voices)} speakers; give it {LEAST_SPEAKERS} or more")
    if profile == "paper":
        spoken = each(lambda voice: front_end.frames(voice).spoken().cepstra, voices, "Background", progress)
        ubm = _ubm(np.concatenate(spoken), profiles.PAPER_UBM_COMPONENTS)
        return Background(profile, credit, front_end, MixtureMethod(ubm, profiles.PAPER_COMPONENTS))

    def versions(index: int) -> list[Frames]:
        """A voice at one speed, as recorded and in several rooms."""
        rng = np.random.default_rng(index)
        voice = rooms.at_speed(voices[index // len(_SPEEDS)], _SPEEDS[index % len(_SPEEDS)])
        heard = [voice, *(rooms.corrupt(rng, voice, noises) for _ in range(_COPIES - 1))]
        return [front_end.frames(samples).spoken() for samples in heard]

    # Frames are computed twice rather than kept, so that memory stays small.
    people = range(len(voices) * len(_SPEEDS))
    stride = max(1, sum(map(len, voices)) // 160 * len(_SPEEDS) * _COPIES // _UBM_FRAMES)
    hidden = np.vstack(each(lambda i: np.vstack([f.hidden[::stride] for f in versions(i)]), people[::7]))
    axes = principal_axes(hidden - hidden.mean(axis=0), profiles.HIDDEN_DIMENSIONS)[0].T
    hidden_axes = Layer(axes, -hidden.mean(axis=0) @ axes, (0,))

    def sample(index: int) -> list[np.ndarray]:
        frames = Frames.join(versions(index)).take(slice(None, None, stride))
        return ubm_inputs(front_end, hidden_axes, frames, slice(None))

    inputs = [np.concatenate(rows) for rows in zip(*each(sample, people, "Background", progress), strict=True)]
    ubms = each(lambda i: _ubm(inputs[i], profiles.UBM_COMPONENTS[i]), range(len(inputs)), "Mixtures", progress)
    method = VectorMethod(tuple(ubms), hidden_axes, profiles.RELEVANCE, (), np.empty((0, 0), np.float32))
    summariser = Summariser(Background(profile, credit, front_end, method))

    def summaries(index: int) -> list[np.ndarray]:
        halves = [f.take(rows) for f in versions(index) for rows in np.array_split(np.arange(f.size), 2)]
        return [summariser(half) for half in halves if half.size >= 50]

    by_person = [
        found for found in each(summaries, people[: _MOST_PIECES // (2 * _COPIES)], "Rooms", progress) if found
    ]
    speakers = np.repeat(np.arange(len(by_person)), [len(found) for found in by_person])
    vectors = np.stack([summary for found in by_person for summary in found])
    return msgspec.structs.replace(summariser.background, method=fit_views(method, vectors, speakers))


def fit_views(method: VectorMethod, vectors: np.ndarray, speakers: np.ndarray) -> VectorMethod:
    *supervectors, voices = np.split(vectors, np.cumsum([ubm.means.size for ubm in method.ubms]), axis=1)
    views = [fit_view(part, speakers, profiles.SUPERVECTOR_CHANNEL, 1.0) for part in supervectors]
    views.append(fit_view(voices, speakers, profiles.VOICE_CHANNEL, profiles.VOICE_WEIGHT))
    return msgspec.structs.replace(method, views=tuple(views), index_axes=_index_axes(views[-1], voices, speakers))


def fit_view(vectors: np.ndarray, speakers: np.ndarray, recipe: ChannelRecipe, weight: float) -> View:
    """`weight` counts in standard deviations of the cosine between different speakers."""
    channel = fit_channel(vectors, speakers, recipe)
    stride = max(1, len(vectors) // 400)
    who = speakers[::stride]
    return View(channel, weight / float(channel.cosines(vectors[::stride])[who[:, None] != who].std()))


def _index_axes(view: View, vectors: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """The directions in which speakers differ most, once the channel is whitened."""
    centres = unit(view.channel.whitened(class_means(vectors, speakers) - view.channel.mean))
    return view.channel.whitened(principal_axes(centres, profiles.INDEX_DIMENSIONS)[0])


def _ubm(frames: np.ndarray, components: int) -> Gmm:
    if len(frames) < 20 * components:
        raise EnrollmentError("the background holds too little speech; give each speaker 10 s or more")
    rough = fit_gmm(np.ascontiguousarray(frames[::3]), components, iterations=12)
    return fit_gmm(np.ascontiguousarray(frames), components, iterations=8, start=rough)
