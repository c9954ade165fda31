"""What the commands print in the same way."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from edge_vp.enrollment.building import Report


def progress_bar(results: Iterable[Any], description: str, total: int | None) -> Iterable[Any]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(results, description, total, console=console, transient=True, disable=not console.is_terminal)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {message}", err=True)


def print_built(bundle: Path, report: "Report", as_json: bool, **more: Any) -> None:
    if as_json:
        click.echo(json.dumps({"bundle": str(bundle), **more, **report._asdict()}))
        return
    for name, seconds in report.speech_s.items():
        click.echo(f"{seconds:6.1f} s of speech  {name}")
    warn(report.warnings)
    click.echo(f"Wrote {click.format_filename(bundle)}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """After a blank line, unless there are no rows. A heading that starts with > aligns its column to the right."""
    from rich.cells import cell_len

    lines = [[heading.removeprefix(">") for heading in headings], *rows]
    if len(lines) == 1:
        return
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(heading: str, width: int, cell: str) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if heading.startswith(">") else cell + gap

    click.echo("".join("\n" + "  ".join(map(padded, headings, widths, line)).rstrip() for line in lines))
