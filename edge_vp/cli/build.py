import json
from pathlib import Path
from typing import Any

import click

from edge_vp.cli._output import progress_bar, warn

_PATH = click.Path(path_type=Path)


def _percentage(context: click.Context, option: click.Parameter, text: str) -> float:
    # A bare 0.01 could mean one in a hundred or one in ten thousand.
    if not text.endswith("%"):
        raise click.BadParameter("write it with a percent sign, as in 0.5%")
    return click.FLOAT(text[:-1], option, context) / 100


def _rate(flag: str, name: str, default: str, use: str) -> Any:
    text = f"The share of strangers' attempts that {use} may admit."
    return click.option(flag, name, default=default, callback=_percentage, metavar="RATE", show_default=True, help=text)


@click.command("build")
@click.argument("voices", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, help="The bundle to write.")
@click.option("--profile", type=click.Choice(["default", "paper"]), default="default", help="The recipe.")
@click.option("--network", type=_PATH, metavar="MODEL.onnx", help="A speaker network to put in the bundle.")
@click.option("--background", type=_PATH, metavar="DIR", help="Train the background model on these speakers.")
@click.option("--strangers", type=_PATH, metavar="DIR", help="People who are not enrolled, recorded on site.")
@_rate("--false-accepts", "false_accept_rate", "1%", "events")
@_rate("--verify-false-accepts", "verify_false_accept_rate", "0.1%", "verify requests")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(voices: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Build a bundle from VOICES, which has one folder a person."""
    from edge_vp.training.builder import build

    report = build(voices, output, progress=progress_bar, **options)
    if as_json:
        click.echo(json.dumps({"bundle": str(output), **report._asdict()}))
        return
    for name, seconds in report.speech_s.items():
        click.echo(f"{seconds:6.1f} s of speech  {name}")
    warn(report.warnings)
    click.echo(f"Wrote {click.format_filename(output)}")
