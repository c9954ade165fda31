"""How strangers score in this household, from background voices in the members' rooms and from the members."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_vp.bundle.schema import Calibration, Person, VectorMethod
from edge_vp.models.channel import Gallery
from edge_vp.recognition.scoring import MixtureScorer, VectorScorer
from edge_vp.recognition.summaries import Summariser
from edge_vp.training.cohort import RoomSimulator, shipped_voices
from edge_vp.training.enrollment import gallery_rows, piece_summaries
from edge_vp.training.parallel import Progress, each

SPEECH_S = np.array([1.0, 2.5, 6.0], np.float32)
_MOST_ROOMS = 32
_TOP_TENTH = 1.755
"""How far the mean of a Gaussian's top tenth lies above its median, in standard deviations."""


class CohortVoice(NamedTuple):
    rows: tuple[Gallery, ...]
    attempts: tuple[list[np.ndarray], ...]
    """Summaries at each length in SPEECH_S."""


def hear_cohort(summariser: Summariser, people: Sequence[Person], progress: Progress) -> list[CohortVoice]:
    """Each background voice, enrolled and knocking in one of the members' rooms."""
    background = summariser.background
    front_end, voices = background.front_end, shipped_voices(background.profile)
    sampled = people[:: -(-len(people) // _MOST_ROOMS)]
    simulators = each(lambda person: RoomSimulator(person.room, front_end, voices), sampled)

    def hear(index: int) -> CohortVoice:
        mel = simulators[index % len(simulators)](np.random.default_rng(index), voices[index])
        frames = front_end.frames_from_mel(mel)
        spoken = frames.spoken() if frames.speech.sum() * front_end.hop_s >= 1 else frames
        middling = piece_summaries(summariser, spoken)
        short = summariser(spoken.take(slice(round(SPEECH_S[0] / front_end.hop_s))))
        method = background.method
        rows = gallery_rows(method, np.mean(middling, axis=0)) if isinstance(method, VectorMethod) else ()
        return CohortVoice(rows, ([short], middling, [summariser(spoken)]))

    return each(hear, range(len(voices)), "Calibrating", progress)


def calibrate(
    scorer: VectorScorer | MixtureScorer,
    people: Sequence[Person],
    cohort: Sequence[CohortVoice],
    strangers: Sequence[np.ndarray],
) -> Calibration:
    count = len(people)
    shared = isinstance(scorer, MixtureScorer)  # the published recipe has one threshold on the plain ratio
    scored = np.arange(0, count, -(-count // _MOST_ROOMS) if shared else 1)

    def score_voice(index: int) -> list[list[np.ndarray]]:
        return [[scorer.scores(s, scored, leave_out=index) for s in group] for group in cohort[index].attempts]

    by_length = [np.concatenate(groups) for groups in zip(*each(score_voice, range(len(cohort))), strict=True)]
    offsets, scales = (np.zeros(count), np.ones(count)) if shared else _centre_and_spread(by_length[1])
    standard = [(scores - offsets[scored]) / scales[scored] for scores in by_length]
    means, spreads = np.array([_centre_and_spread(scores.ravel()) for scores in standard]).T

    def excess(trials: Sequence[tuple[np.ndarray, int]], voices: float) -> float:
        """By how many spreads real voices outscore the cohort, discounted when they are few."""
        raw = [(scorer.scores(trial.astype(np.float32), scored), scored != own) for trial, own in trials]
        scores = [score for found, other in raw for score in ((found - offsets[scored]) / scales[scored])[other]]
        if len(scores) < 2:
            return 0.0
        z = (np.array(scores) - means[1]) / spreads[1]
        return max(0.0, z.mean() + 2.5 * z.std() - 2.5) * voices / (voices + 3)

    members = [(trial, index) for index, person in enumerate(people) for trial in person.trials]
    on_site = [(trial, -1) for trial in strangers]
    # Real voices only ever raise the threshold: a few who sound unlike the members prove nothing about the next one.
    means = means + spreads * max(excess(members, count), excess(on_site, len(strangers) / 3))
    offsets, scales, means, spreads = (array.astype(np.float32) for array in (offsets, scales, means, spreads))
    return Calibration(offsets, scales, SPEECH_S, means, spreads)


def _centre_and_spread(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the first axis. The spread is that of the upper tail, which is the side that opens doors."""
    ordered = np.sort(scores, axis=0)
    centre = ordered[len(ordered) // 2]
    return centre, (ordered[-(len(ordered) // 10) :].mean(axis=0) - centre) / _TOP_TENTH + 1e-6
