"""Errors against a reference, computed by pyannote.metrics."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edge_vp.diarization.meeting import Meeting, Turn
from edge_vp.errors import EdgeVpError

try:
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.detection import DetectionErrorRate
    from pyannote.metrics.diarization import DiarizationErrorRate
except ImportError as error:
    raise EdgeVpError("scoring needs pyannote.metrics; install edge-vp with the `score` extra") from error

COLLAR_S = 0.25
"""This much on each side of a reference boundary is not scored."""


class Score(NamedTuple):
    """Errors are shares of the reference speech that was scored."""

    der: float
    """With the collar, and with overlapping speech left out."""
    missed: float
    false_alarm: float
    confusion: float
    scored_s: float
    paper_error: float
    """Speech/non-speech error plus speaker error, with no collar. In overlap, any one of the speakers is right."""
    speech_s: float
    purity: float
    initial_purity: float | None
    """Of the clusters from which a published method started."""


def score(meeting: Meeting, reference: Sequence[Turn]) -> Score:
    truth, guess = _annotation(reference), _annotation(meeting.turns)
    options = {"uem": Timeline([Segment(0, meeting.duration_s)]), "detailed": True}
    usual = DiarizationErrorRate(collar=2 * COLLAR_S, skip_overlap=True)(truth, guess, **options)
    detection = DetectionErrorRate()(truth, guess, **options)
    confused_s = DiarizationErrorRate()(truth, guess, **options)["confusion"]
    scored_s, speech_s = usual["total"], detection["total"]
    missed, false_alarm, confusion = (
        usual[part] / (scored_s or 1) for part in ("missed detection", "false alarm", "confusion")
    )
    return Score(
        usual["diarization error rate"],
        missed,
        false_alarm,
        confusion,
        scored_s,
        detection["detection error rate"] + confused_s / (speech_s or 1),
        speech_s,
        _average_cluster_purity(guess, truth),
        _average_cluster_purity(_annotation(meeting.initial_turns), truth) if meeting.initial_turns else None,
    )


def _average_cluster_purity(clusters: Annotation, truth: Annotation) -> float:
    """The chance that a moment of speech and another from the same cluster have the same speaker."""
    shared_s = clusters * truth
    shared_s = shared_s[shared_s.sum(axis=1) > 0]
    return float(((shared_s**2).sum(axis=1) / shared_s.sum(axis=1)).sum() / shared_s.sum()) if shared_s.size else 1.0


def _annotation(turns: Iterable[Turn]) -> Annotation:
    annotation = Annotation()
    for start_s, end_s, speaker in turns:
        annotation[Segment(start_s, end_s), speaker] = speaker
    return annotation
