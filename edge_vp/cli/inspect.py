"""`edge-vp inspect`"""

import json
from pathlib import Path
from typing import Any

import click

from edge_vp.cli._options import PATH, bundle_option, config_option, json_option, voices_option
from edge_vp.cli._output import print_table, warn


@click.command("inspect")
@click.argument("file", metavar="[BUNDLE]", type=PATH, required=False)
@config_option
@bundle_option
@voices_option
@json_option
def command(file: Path | None, bundle: Path | None, as_json: bool, **options: Any) -> None:
    """Show who is in a bundle, and its settings."""
    from edge_vp.enrollment.household import Household
    from edge_vp.enrollment.overview import overview
    from edge_vp.enrollment.paths import Paths

    if file and bundle:
        raise click.UsageError("give the bundle once, with or without -b")
    report = overview(Household.at(Paths(bundle=file or bundle, **options)))
    if as_json:
        click.echo(json.dumps(report))
        return
    rates, folder = report["false_accept_rates"], report["strangers_folder"]
    facts = {
        "bundle": f"{click.format_filename(report['bundle'])} ({report['id']}, {report['bytes'] / 1e6:.1f} MB)",
        "format": f"version {report['format_version']}",
        "profile": report["profile"] + ", with a network" * report["network"],
        "false accepts": f"{100 * rates['event']:g}% of attempts for events, {100 * rates['verify']:g}% for verify",
        "strangers": f"{report['stranger_attempts']} attempts recorded on site"
        + (f", from {folder}" if folder else ""),
        "people": len(report["people"]),
    }
    for label, fact in facts.items():
        click.echo(f"{label:15}{fact}")
    print_table(["name", ">speech", "sounds most like", ">score", ""], map(_row, report["people"]))
    if report["threshold"] and len(report["people"]) > 1:
        click.echo(f"\nA score above {report['threshold']:.1f} passes as that person.")
    warn(report["warnings"])


def _row(person: dict[str, Any]) -> list[str]:
    score = "" if person["closest"] is None else f"{person['closest_score']:.1f}"
    speech = f"{person['speech_s']:.0f} s"
    troubles = ["confusable"] * person["confusable"] + ["hard to name"] * bool(person["weakness"])
    return [person["name"], speech, person["closest"] or "", score, ", ".join(troubles)]
