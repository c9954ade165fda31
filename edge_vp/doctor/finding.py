"""The outcome of one check."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

from edge_vp.errors import EdgeVpError

Status = Literal["ok", "warning", "failed", "skipped"]


class Finding(NamedTuple):
    check: str
    status: Status
    detail: str
    fix: str | None = None
    figures: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def of_error(cls, check: str, error: EdgeVpError | str, status: Status = "failed") -> Self:
        """Messages name the thing, and after a semicolon the remedy."""
        detail, _, fix = str(error).partition("; ")
        return cls(check, status, detail, fix or None)
