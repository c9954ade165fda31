"""`edge-vp remove`"""

import json
from typing import Any

import click

from edge_vp.cli._options import bundle_option, config_option, json_option, voices_option
from edge_vp.cli._output import warn

_FATES = {
    "moved": "Their recordings are now in {}, which builds leave out; run this with --delete-recordings to erase them.",
    "deleted": "Their recordings in {}, and any set aside earlier, are deleted.",
    "not_found": "No recordings were found in {}.",
}


@click.command("remove")
@click.argument("name")
@config_option
@bundle_option
@voices_option
@click.option("--delete-recordings", is_flag=True, help="Erase their recordings instead of setting them aside.")
@json_option
def command(name: str, delete_recordings: bool, as_json: bool, **options: Any) -> None:
    """Take a person out of the bundle.

    A running daemon has stopped recognising NAME when this ends.
    """
    from edge_vp.enrollment.household import Household
    from edge_vp.enrollment.paths import Paths
    from edge_vp.enrollment.removing import remove_person
    from edge_vp.enrollment.voices import checked_name

    name, household = checked_name(name), Household.at(Paths(**options))
    removed = remove_person(household, name, delete=delete_recordings)
    if as_json:
        click.echo(json.dumps({"bundle": household.bundle, **removed._asdict()}, default=str))
        return
    bundle = click.format_filename(household.bundle)
    left = {0: "nobody", 1: "1 person"}.get(removed.people, f"{removed.people} people")
    click.echo(
        f"Removed {name} from {bundle}, which now holds {left}."
        if removed.was_enrolled
        else f"{name} is not in {bundle}."
    )
    click.echo(_FATES[removed.recordings].format(click.format_filename(removed.folder)))
    warn(removed.warnings)
