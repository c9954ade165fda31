"""The published tables of the two-layer method, and each layer beside a library."""

from pathlib import Path

import msgspec
import numpy as np

from edge_vp.bundle.schema import Rates
from edge_vp.embedding import Cepstra
from edge_vp.models.codebook import train_codebook
from edge_vp.models.gmm import Gmm
from edge_vp.models.vptree import VpTree
from edge_vp.parallel import each
from edge_vp.recognition.scorer import Scorer
from edge_vp.recognition.shortlist import VOTES_A_FRAME, Effort, most_voted
from edge_vp.training import profiles
from edge_vp.training.background import shipped_background, with_speakers
from edge_vp.training.household import assemble
from edge_vp.training.speaker import enroll
from tools.benchmarks.common import cpu_ms, recordings, table

HELD_OUT = 3 * 16000
PUBLISHED = {20: ("95.2%", "94.7%", "8.4"), 50: ("92.3%", "91.5%", "6.9"), 120: ("87.2%", "85.4%", "8.3")}
PUBLISHED_RECALL = {15: "100%", 50: "97%", 100: "95%"}
CODEWORDS = 43_000


def best(scorer: Scorer, frames: np.ndarray, effort: Effort) -> int:
    """By the likelihood ratio itself, as published, before any calibration."""
    people = scorer.shortlist(frames, effort)
    return people[scorer.scoring.inputs(frames, people)[:, 0].argmax()]


def accuracy(scorer: Scorer, tests: list[np.ndarray], effort: Effort) -> float:
    return float(np.mean([best(scorer, frames, effort) == truth for truth, frames in enumerate(tests)]))


def recall(shortlists: list[np.ndarray]) -> float:
    return float(np.mean([truth in people for truth, people in enumerate(shortlists)]))


def in_scikit_learn(gmm: Gmm) -> object:
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(len(gmm.weights), covariance_type="diag")
    model.weights_, model.means_, model.covariances_ = msgspec.structs.astuple(gmm)
    model.precisions_cholesky_ = gmm.variances**-0.5
    return model


def two_layers(scorer: Scorer, tests: list[np.ndarray]) -> list[str]:
    bundle, count = scorer.bundle, len(tests)
    everyone, tenth = Effort(count), Effort(count // 10, 4)
    ubm, *models = map(
        in_scikit_learn, [bundle.background.method.ubm, *(person.frame_model.gmm for person in bundle.people)]
    )
    contenders = {
        "full": lambda frames: best(scorer, frames, everyone),
        "two": lambda frames: best(scorer, frames, tenth),
        "library": lambda frames: np.subtract([model.score(frames) for model in models], ubm.score(frames)).argmax(),
    }
    ms, published = cpu_ms(contenders, tests), PUBLISHED[count]
    return [
        str(count),
        f"{accuracy(scorer, tests, everyone):.1%} ({published[0]})",
        f"{accuracy(scorer, tests, tenth):.1%} ({published[1]})",
        f"{ms['two']:.2f}",
        f"{ms['full'] / ms['two']:.1f} ({published[2]})",
        f"{ms['library'] / ms['two']:.0f}",
    ]


def first_layer(enrollments: list[np.ndarray], tests: list[np.ndarray]) -> str:
    import faiss

    faiss.omp_set_num_threads(1)
    books = each(lambda frames: train_codebook(frames, profiles.PAPER_CODEWORDS, profiles.CODEWORDS_KEPT), enrollments)
    count = int(np.searchsorted(np.cumsum([len(book) for book in books]), CODEWORDS)) + 1
    points, tests = np.concatenate(books[:count]), tests[:count]
    owners = np.repeat(np.arange(len(tests)), [len(book) for book in books[:count]])
    tree, flat = VpTree.build(points, owners), faiss.IndexFlatL2(points.shape[1])
    flat.add(points)
    searches = {"faiss flat": lambda frames: owners[flat.search(frames, VOTES_A_FRAME)[1]]}
    for lists in (256, 1024):
        index = faiss.index_factory(points.shape[1], f"IVF{lists},Flat")
        index.train(points)
        index.add(points)
        for probes in (1, 2, 4):
            settings = faiss.SearchParametersIVF(nprobe=probes)
            searches[f"faiss IVF, {probes} of {lists} lists"] = lambda frames, index=index, settings=settings: owners[
                index.search(frames, VOTES_A_FRAME, params=settings)[1]
            ]
    for leaves in (1, 2, 4, 8):
        searches[f"tree, leaves: {leaves}"] = lambda frames, n=leaves: tree.search(frames, VOTES_A_FRAME, n)[0]
    ms, kept = cpu_ms(searches, tests), round(0.15 * len(tests))
    rows = [
        [
            name,
            f"{recall([most_voted(search(frames), len(tests), kept) for frames in tests]):.1%}",
            f"{ms[name]:.3f}",
            f"{ms['faiss flat'] / ms[name]:.0f}",
        ]
        for name, search in searches.items()
    ]
    header = ["search", "top-15% recall", "ms an attempt", "times faster than flat"]
    return table(f"Layer 1 at {len(points):,} codewords of {len(tests)} people", header, rows)


def run(voices: Path, work: Path, network: Path) -> str:
    front_end = profiles.PAPER_FRONT_END
    speech = [own[0] for own in recordings(voices / "background").values()]
    speech.sort(key=lambda samples: -front_end.frames(samples[:-HELD_OUT]).speech.sum())
    background = with_speakers(shipped_background("paper"), speech[120:])
    members = each(lambda i: enroll(background, Cepstra(), f"{i:03}", [speech[i][:-HELD_OUT]]), range(120))
    tests = [front_end.frames(samples[-HELD_OUT:]).spoken().cepstra for samples in speech]
    scorers = {size: Scorer(assemble(background, members[:size], Rates())) for size in {*PUBLISHED, *PUBLISHED_RECALL}}
    header = ["people", "full", "two layers, top 10%", "ms", "speed-up over full", "over scikit-learn"]
    rows = [two_layers(scorers[size], tests[:size]) for size in PUBLISHED]
    recalls = [
        [size, f"{recall([scorers[size].shortlist(x, Effort(round(0.15 * size))) for x in tests[:size]]):.0%} ({was})"]
        for size, was in PUBLISHED_RECALL.items()
    ]
    enrollments = [front_end.frames(samples[:-HELD_OUT]).spoken().cepstra for samples in speech[:200]]
    return (
        table("Identification accuracy, published figures in brackets", header, rows)
        + table("Top-15% shortlist recall, published figures in brackets", ["people", "recall"], recalls)
        + first_layer(enrollments, tests)
    )
