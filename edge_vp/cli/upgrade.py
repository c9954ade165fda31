"""`edge-vp upgrade`"""

import json
from typing import Any

import click

from edge_vp.cli._options import bundle_option, config_option, json_option, strangers_option, voices_option
from edge_vp.cli._output import print_built, progress_bar


@click.command("upgrade")
@config_option
@bundle_option
@voices_option
@strangers_option
@json_option
def command(strangers: str | None, as_json: bool, **options: Any) -> None:
    """Move a bundle of an earlier release to today's models.

    It keeps its people and settings, and needs their recordings. A current bundle is left alone.
    """
    from edge_vp.enrollment.building import upgrade
    from edge_vp.enrollment.household import Household
    from edge_vp.enrollment.paths import Paths
    from edge_vp.enrollment.recipe import Recipe

    household = Household.at(Paths(**options))
    expected = household.exists or options["bundle"]  # a new installation has none, and needs nothing
    if expected and (report := upgrade(household, Recipe(strangers=strangers), progress_bar)):
        print_built(household.bundle, report, as_json, upgraded=True)
    elif as_json:
        click.echo(json.dumps({"bundle": str(household.bundle), "upgraded": False}))
    else:
        state = "is up to date" if expected else "does not exist yet, so there is nothing to upgrade"
        click.echo(f"{click.format_filename(household.bundle)} {state}.")
