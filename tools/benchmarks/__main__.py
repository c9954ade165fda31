"""Every benchmark: python -m tools.benchmarks VOICES --network CAMPPLUS.onnx"""

import tempfile
from importlib import import_module
from pathlib import Path
from typing import TextIO

import click
from threadpoolctl import threadpool_limits

SECTIONS = ("attempt", "paper", "scale", "commands", "daemon", "idle", "accuracy", "strangers", "sounds", "diarization")


@click.command()
@click.argument("voices", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--network", required=True, type=click.Path(exists=True, path_type=Path), help="CAM++, for both sides.")
@click.option("-o", "--output", type=click.File("w"), default="-", help="Where the Markdown tables go.")
def main(voices: Path, sections: tuple[str, ...], network: Path, output: TextIO) -> None:
    """Run the named SECTIONS, or all of them, on the corpus in VOICES."""
    for section in sections or SECTIONS:
        run = import_module(f"tools.benchmarks.{section}").run
        with tempfile.TemporaryDirectory() as work, threadpool_limits(1):
            click.echo(f"## {section}\n\n{run(voices, Path(work), network)}", output)


main()
