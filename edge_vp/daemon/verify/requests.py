"""Admitting verify requests: anyone who can publish to the topic writes these bytes."""

import json
import time
import unicodedata
from collections import deque
from typing import Annotated, Any, NamedTuple

import msgspec

from edge_vp.antispoofing.challenge import PHRASE_PATTERN
from edge_vp.config.settings import WindowSeconds

MAX_REQUEST_BYTES = 4096
MAX_REQUESTS_PER_S = 20
REMEMBERED_TRANSACTIONS = 10_000

Transaction = Annotated[str, msgspec.Meta(min_length=1, max_length=128)] | int
_Name = Annotated[str, msgspec.Meta(min_length=1)]


class Request(msgspec.Struct, forbid_unknown_fields=True):
    """Unknown fields are refused: a misspelt `speaker` would otherwise let any member in."""

    transaction: Transaction
    speaker: _Name | None = None
    timeout_s: WindowSeconds | None = None
    source: _Name | None = None
    phrase: Annotated[str, msgspec.Meta(pattern=PHRASE_PATTERN)] | None = None


class Malformed(NamedTuple):
    """A request that can be answered but not carried out."""

    transaction: Transaction


def parse_request(payload: bytes) -> Request | Malformed | None:
    """None when there is no transaction to answer."""
    if len(payload) > MAX_REQUEST_BYTES:
        return None
    try:
        fields = json.loads(payload, object_pairs_hook=_without_repeats)
        transaction = msgspec.convert(fields["transaction"], Transaction)
        str(transaction).encode()  # a lone surrogate could not be echoed
    except (ValueError, TypeError, KeyError, RecursionError, msgspec.ValidationError):
        return None
    try:
        request = msgspec.convert(fields, Request)
        msgspec.json.encode(request)  # as above
    except (ValueError, msgspec.ValidationError):
        return Malformed(transaction)
    request.speaker = request.speaker and unicodedata.normalize("NFC", request.speaker)
    return request


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A claim pasted unescaped into a template could add a second `speaker` that overrides the first."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("repeated field")
    return fields


class RequestGate:
    """Lets through the requests that are owed a response, and counts the rest."""

    def __init__(self) -> None:
        self.ignored = 0
        self._arrivals: deque[float] = deque(maxlen=MAX_REQUESTS_PER_S)
        self._seen: dict[Transaction, None] = {}

    def admit(self, payload: bytes, *, retained: bool) -> Request | Malformed | None:
        request = None if retained or self._flooded() else parse_request(payload)
        if request is None or request.transaction in self._seen:
            self.ignored += 1
            return None
        self._seen[request.transaction] = None
        if len(self._seen) > REMEMBERED_TRANSACTIONS:
            del self._seen[next(iter(self._seen))]
        return request

    def _flooded(self) -> bool:
        now = time.monotonic()
        if len(self._arrivals) == MAX_REQUESTS_PER_S and now - self._arrivals[0] < 1:
            return True
        self._arrivals.append(now)
        return False
