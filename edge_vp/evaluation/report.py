"""What the outcomes add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from edge_vp.bundle.schema import Rates
from edge_vp.evaluation.attempts import Outcome
from edge_vp.evaluation.figures import equal_error_rate, interval, own_pairs

_RATES = (0.0, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1)


class Share(Struct):
    """`low` and `high` are the 95% interval."""

    count: int
    total: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, happened: Iterable[bool]) -> Self:
        flags = list(happened)
        count, total = sum(flags), len(flags)
        return cls(count, total, count / total, *interval(count, total))


class Decisions(Struct):
    """How one kind of decision fared."""

    allowed_false_accepts: float
    hits: Share
    wrong_names: Share
    false_accepts: Share | None

    @classmethod
    def of(cls, allowed: float, truths: Sequence[str | None], named: Sequence[str | None]) -> Self:
        members = [(truth, name) for truth, name in zip(truths, named, strict=True) if truth]
        strangers = [name is not None for truth, name in zip(truths, named, strict=True) if not truth]
        hits = Share.of(name == truth for truth, name in members)
        wrong_names = Share.of(name not in (truth, None) for truth, name in members)
        return cls(allowed, hits, wrong_names, Share.of(strangers) if strangers else None)


class Confusion(Struct):
    truth: str | None
    named: str
    files: list[str]


class TradeOff(Struct):
    false_accepts: float
    hits: Share


class Report(Struct):
    event: Decisions
    verify: Decisions
    equal_error_rate: float | None
    people: dict[str, Share]
    """Hits as events."""
    people_verified: dict[str, Share]
    hits_by_false_accepts: list[TradeOff]
    misses: dict[str, int]
    """Members' attempts that named nobody, by reason."""
    confusions: list[Confusion]
    """Every attempt that was given a wrong name, as an event or by verify."""
    median_speech_s: float
    advice: list[str] = []


def score_matrix(names: Sequence[str], outcomes: Sequence[Outcome]) -> tuple[np.ndarray, np.ndarray] | None:
    """The arguments of `figures`, unless there are no scores of the right person, or none of a wrong one."""
    scored = [outcome for outcome in outcomes if outcome.scores is not None]
    columns = {None: -1} | {name: column for column, name in enumerate(names)}
    scores = np.array([outcome.scores for outcome in scored]).reshape(len(scored), len(names))
    truth = np.array([columns[outcome.truth] for outcome in scored])
    own = own_pairs(scores, truth)
    return (scores, truth) if own.any() and not own.all() else None


def trade_offs(names: Sequence[str], outcomes: Sequence[Outcome]) -> list[TradeOff]:
    """Hits at the lowest threshold that holds these strangers to each rate, if there are enough of them to show it."""
    strangers = sorted((-np.inf if o.scores is None else o.scores.max() for o in outcomes if not o.truth), reverse=True)
    own = [
        o.scores.max() if o.scores is not None and names[int(o.scores.argmax())] == o.truth else -np.inf
        for o in outcomes
        if o.truth
    ]
    return [
        TradeOff(rate, Share.of(bool(score > strangers[int(rate * len(strangers))]) for score in own))
        for rate in (_RATES if strangers else ())
        if not rate or rate * len(strangers) >= 1
    ]


def summarise(names: Sequence[str], rates: Rates, outcomes: Sequence[Outcome]) -> Report:
    hits, verified, confused = defaultdict(list), defaultdict(list), defaultdict(list)
    for outcome in outcomes:
        if outcome.truth:
            hits[outcome.truth].append(outcome.speaker == outcome.truth)
            verified[outcome.truth].append(outcome.verified == outcome.truth)
        for name in sorted(filter(None, {outcome.speaker, outcome.verified} - {outcome.truth})):
            confused[outcome.truth, name].append(str(outcome.file))
    truths, matrix = [outcome.truth for outcome in outcomes], score_matrix(names, outcomes)
    return Report(
        Decisions.of(rates.event, truths, [outcome.speaker for outcome in outcomes]),
        Decisions.of(rates.verify, truths, [outcome.verified for outcome in outcomes]),
        equal_error_rate(*matrix) if matrix else None,
        {name: Share.of(own) for name, own in hits.items()},
        {name: Share.of(own) for name, own in verified.items()},
        trade_offs(names, outcomes),
        dict(Counter(outcome.reason for outcome in outcomes if outcome.truth and not outcome.speaker).most_common()),
        sorted((Confusion(*pair, files) for pair, files in confused.items()), key=lambda one: -len(one.files)),
        float(np.median([outcome.speech_s for outcome in outcomes if outcome.truth])),
    )
