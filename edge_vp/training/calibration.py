"""How strangers score in this household, from background voices in the members' rooms and from the members."""

from collections.abc import Sequence

import numpy as np

from edge_vp.bundle.schema import Calibration, NoiseEffect, Person
from edge_vp.parallel import Progress, each
from edge_vp.recognition.evidence import Evidence
from edge_vp.recognition.judge import threshold_for
from edge_vp.recognition.scoring import MixtureScorer, VectorScorer
from edge_vp.recognition.summaries import Summariser
from edge_vp.training.cohort import Rooms, shipped_voices, with_noise

SPEECH_S = np.array([1.0, 3.0, 6.0], np.float32)
_MOST_SCORED = 128
_NOISE_BELOW_DB = 8
_ECHO_MARGIN = 0.22
"""Among echoes a stranger can happen to be coloured just like a member, which band powers do not reproduce."""
_TOP_TENTH = 1.755
"""How far the mean of a Gaussian's top tenth lies above its median, in standard deviations."""
_JUDGED_AT_SPREADS = 2.5
_NETWORK_MARGIN = 0.12
"""A network tells most strangers apart so well that the few who do sound alike stand further out."""
_RATIO_GATE, _RATIO_GATE_GROWTH = 2.7, 0.2
"""Likelihood ratios have a short upper tail: under 1% of strangers pass the gate, plus its growth times ln(people)."""


def calibrate(
    summariser: Summariser,
    scorer: VectorScorer | MixtureScorer,
    people: Sequence[Person],
    strangers: Sequence[np.ndarray],
    progress: Progress,
) -> Calibration:
    front_end, voices = summariser.background.front_end, shipped_voices(summariser.background.profile)
    rooms = Rooms([person.room for person in people], voices, front_end.hop_s)
    scored = np.arange(0, len(people), -(-len(people) // _MOST_SCORED))

    def knock(mel: np.ndarray, lengths: Sequence[float]) -> tuple[float, list[np.ndarray]]:
        """A voice's clarity, and its scores at each length."""
        frames = front_end.frames_from_mel(mel)
        rows = np.flatnonzero(frames.speech) if frames.speech.any() else np.arange(frames.size)
        evidence, scores = Evidence(summariser), []
        for seconds in lengths:
            evidence.add(frames, rows[evidence.quality.frames :][: evidence.room_for(seconds)], 0)
            scores.append(scorer.scores(evidence.summary(), scored))
        return evidence.quality.clarity, scores

    def knock_twice(index: int) -> tuple[tuple[float, float], list[np.ndarray]]:
        """As the members enrolled, and then once more over noise."""
        mel = rooms.hear(index, voices[index])
        clarity, scores = knock(mel, SPEECH_S.tolist())
        noisy = with_noise(np.random.default_rng([index, 1]), mel[: round(4 / front_end.hop_s)], _NOISE_BELOW_DB)
        noisy_clarity, noisy_scores = knock(noisy, SPEECH_S.tolist()[1:2])
        return (noisy_clarity, clarity), scores + noisy_scores

    clarities, scores = zip(*each(knock_twice, range(len(voices)), "Calibrating", progress), strict=True)
    found = np.array([_centre_and_spread(np.concatenate(column)) for column in zip(*scores, strict=True)])
    (means, spreads), (noisy_mean, noisy_spread) = found[:-1].T, found[-1]
    noisy_clarity, clarity = np.median(clarities, axis=0).tolist()
    shift, scale = float((noisy_mean - means[1]) / spreads[1]), float(noisy_spread / spreads[1])
    noise = NoiseEffect(noisy_clarity, clarity, shift, scale)

    def excess(trials: Sequence[tuple[np.ndarray, int]], voices: float) -> float:
        """By how many spreads real voices outscore the cohort, discounted when they are few."""
        scores = [s for trial, own in trials for s in scorer.scores(trial.astype(np.float32), scored[scored != own])]
        if len(scores) < 2:
            return 0.0
        z = (np.array(scores) - means[1]) / spreads[1]
        return max(0.0, z.mean() + _JUDGED_AT_SPREADS * (z.std() - 1)) * voices / (voices + 3)

    members = [(trial, index) for index, person in enumerate(people) for trial in person.trials]
    on_site = [(trial, -1) for trial in strangers]
    # Real voices only ever raise the threshold: a few who sound unlike the members prove nothing about the next one.
    means = means + spreads * max(excess(members, len(people)), excess(on_site, len(strangers) / 3))
    spreads = spreads * (1 + _ECHO_MARGIN * rooms.echo_share)
    if summariser.network:
        spreads = spreads * (1 + _NETWORK_MARGIN)
    if isinstance(scorer, MixtureScorer):
        gate = _RATIO_GATE + _RATIO_GATE_GROWTH * np.log(len(people))
        spreads = spreads * gate / threshold_for(0.01, len(people))
    return Calibration(SPEECH_S, means.astype(np.float32), spreads.astype(np.float32), noise)


def _centre_and_spread(scores: np.ndarray) -> tuple[float, float]:
    """The spread is that of the upper tail, which is the side that opens doors."""
    ordered = np.sort(scores)
    centre = ordered[len(ordered) // 2]
    return centre, (ordered[-(len(ordered) // 10) :].mean() - centre) / _TOP_TENTH + 1e-6
