"""What the commands print in the same way."""

from collections.abc import Iterable
from typing import Any

import click


def progress_bar(results: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(results, description, total, console=console, transient=True, disable=not console.is_terminal)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {message}", err=True)
