"""What to do about a report, the most urgent first."""

import math
from collections.abc import Iterator

from edge_vp.enrollment.advice import REMEDIES, some_of
from edge_vp.evaluation.report import Decisions, Report
from edge_vp.recognition.recognizer import Recognizer

_GOOD_HITS = 0.9
_POOR_HITS = 0.7
_COMMON_SHARE = 0.05
_SHORT_S = 3.0


def advise(report: Report, recognizer: Recognizer) -> Iterator[str]:
    yield from _on_strangers("events", "--false-accepts", report.event)
    yield from _on_strangers("verify", "--verify-false-accepts", report.verify)
    if report.event.false_accepts is None:
        yield "False accepts were not measured: give --strangers a folder of people who are not enrolled."
    if mistaken := sorted({confusion.truth for confusion in report.confusions if confusion.truth}):
        yield f"{some_of(mistaken)} passed as another member: check who speaks in those files, then add speech of both."
    if weak := [name for name, hits in report.people.items() if hits.rate < _POOR_HITS]:
        yield f"Often missed: {some_of(weak)}. Enroll them again, where and how these attempts were recorded."
    for reason, remedy in REMEDIES.items():
        count = report.misses.get(reason, 0)
        if reason != "no_match" and count > _COMMON_SHARE * report.event.hits.total:
            yield f"{count} of the members' attempts were {reason}: {remedy}."
    if report.event.hits.rate < _GOOD_HITS and report.misses.get("no_match"):
        if report.median_speech_s < _SHORT_S:
            yield f"A typical attempt holds {report.median_speech_s:.1f} s of speech. Longer ones are missed less."
        if not recognizer.has_network:
            yield "`edge-vp enroll --network campplus` adds a network, which misses fewer members."
    if untried := [name for name in recognizer.names if name not in report.people]:
        yield f"There were no attempts by {some_of(untried)}."


def _on_strangers(kind: str, option: str, decisions: Decisions) -> Iterator[str]:
    seen, allowed = decisions.false_accepts, decisions.allowed_false_accepts
    if seen is None:
        return
    if seen.rate > allowed:
        certainty = "beyond chance" if seen.low > allowed else "which may be chance"
        yield (
            f"More strangers passed {kind} than the {100 * allowed:g}% allowed, {certainty}. Check that no member "
            f"speaks in those files, then build with --strangers or a lower {option}, and evaluate on other strangers."
        )
    elif seen.high > allowed:
        needed = math.ceil(math.log(0.025) / math.log1p(-allowed))
        yield (
            f"{seen.total} strangers' attempts cannot confirm {100 * allowed:g}% for {kind}: "
            f"that takes {needed} with none admitted, or more, by many different people."
        )
