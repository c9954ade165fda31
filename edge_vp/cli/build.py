"""`edge-vp build`"""

from pathlib import Path
from typing import Any

import click

from edge_vp.cli._options import PATH, droppable, json_option, network_option, strangers_option
from edge_vp.cli._output import print_built, progress_bar


def _percentage(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    # A bare 0.01 could mean one in a hundred or one in ten thousand.
    if not text.endswith("%"):
        raise click.BadParameter("write it with a percent sign, as in 0.5%")
    return click.FLOAT(text[:-1], option, context) / 100


def _rate(flag: str, name: str, default: str, use: str) -> Any:
    text = f"The share of strangers' attempts that {use} may admit.  [default: the bundle's, or {default}]"
    return click.option(flag, name, callback=_percentage, metavar="RATE", help=text)


@click.command("build")
@click.argument("voices", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The bundle to write.")
@click.option("--profile", type=click.Choice(["default", "paper"]), help="The method.")
@network_option
@droppable("--background", "DIR", "Train the background model on these speakers.")
@strangers_option
@_rate("--false-accepts", "false_accept_rate", "1%", "events")
@_rate("--verify-false-accepts", "verify_false_accept_rate", "0.1%", "verify requests")
@click.option("--force", is_flag=True, help="Drop people who have no folder, or replace a bundle that cannot be read.")
@json_option
def command(voices: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Build a bundle from VOICES, which has a folder for each person.

    Over an existing bundle, every option that is left out keeps its value.
    """
    from edge_vp import build

    print_built(output, build(voices, output, progress=progress_bar, **options), as_json)
