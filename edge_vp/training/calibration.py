"""How strangers score in this household, from background voices in the members' rooms and from the members."""

from collections.abc import Sequence

import numpy as np

from edge_vp.bundle.schema import Calibration, Person
from edge_vp.recognition.evidence import Evidence
from edge_vp.recognition.scoring import MixtureScorer, VectorScorer
from edge_vp.recognition.summaries import Summariser
from edge_vp.training.cohort import Rooms, shipped_voices
from edge_vp.training.parallel import Progress, each

SPEECH_S = np.array([1.0, 3.0, 6.0], np.float32)
_MOST_SCORED = 128
_TOP_TENTH = 1.755
"""How far the mean of a Gaussian's top tenth lies above its median, in standard deviations."""
_JUDGED_AT_SPREADS = 2.5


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

    def knock(index: int) -> list[np.ndarray]:
        """One cohort voice's scores at each length."""
        frames = front_end.frames_from_mel(rooms.hear(index, voices[index]))
        rows = np.flatnonzero(frames.speech) if frames.speech.any() else np.arange(frames.size)
        evidence, scores = Evidence(summariser), []
        for seconds in SPEECH_S.tolist():
            evidence.add(frames, rows[evidence.quality.frames :][: evidence.room_for(seconds)], 0)
            scores.append(scorer.scores(evidence.summary(), scored))
        return scores

    by_length = zip(*each(knock, range(len(voices)), "Calibrating", progress), strict=True)
    means, spreads = np.array([_centre_and_spread(np.concatenate(scores)) for scores in by_length]).T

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
    return Calibration(SPEECH_S, means.astype(np.float32), spreads.astype(np.float32))


def _centre_and_spread(scores: np.ndarray) -> tuple[float, float]:
    """The spread is that of the upper tail, which is the side that opens doors."""
    ordered = np.sort(scores)
    centre = ordered[len(ordered) // 2]
    return centre, (ordered[-(len(ordered) // 10) :].mean() - centre) / _TOP_TENTH + 1e-6
