"""`edge-vp review`"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_vp.cli._options import PATH, bundle_option, config_option, json_option, voices_option
from edge_vp.cli._output import progress_bar, warn
from edge_vp.errors import ConfigError, EdgeVpError

if TYPE_CHECKING:
    from edge_vp.enrollment.household import Household
    from edge_vp.enrollment.review import Group

_KEYS = "p play, n name, s stranger, d delete, x one by one, space skip, q quit"
_MOST_LISTED = 3


@click.command("review")
@click.argument("folder", type=PATH, required=False)
@config_option
@bundle_option
@voices_option
@json_option
def command(folder: Path | None, as_json: bool, **options: Any) -> None:
    """Sort the clips that the daemon could not name.

    FOLDER is unrecognised.folder by default. Nothing is learned without a key press; --json only lists the groups.
    """
    from edge_vp import Recognizer
    from edge_vp.enrollment.adding import check_current
    from edge_vp.enrollment.household import Household
    from edge_vp.enrollment.paths import Paths
    from edge_vp.enrollment.review import Group, group_clips

    paths = Paths(**options)
    if not folder:
        if not (paths.config and paths.config.unrecognised):
            raise ConfigError("no clips are kept; set unrecognised.folder in the configuration, or give a FOLDER")
        folder = paths.config.unrecognised.folder
    household = Household.at(paths)
    recognizer = Recognizer.load(household.bundle)
    check_current(household, recognizer.bundle)
    groups = group_clips(recognizer, folder, progress_bar)
    if as_json:
        click.echo(json.dumps({"bundle": str(household.bundle), "groups": list(map(_as_data, groups))}))
        return
    if not groups:
        click.echo(f"{click.format_filename(folder)} holds no clips.")
    while groups:
        group = groups.pop(0)
        # A member keeps their key from group to group, so that a habit cannot put a voice under the wrong name.
        names = recognizer.names if len(recognizer.names) < 10 else ()
        _show(group, names, len(groups))
        key = _sort(household, group, dict(zip("123456789", names, strict=False)))
        if key == "q":
            return
        if key == "x":
            groups[:0] = [Group([clip]) for clip in group.clips]


def _as_data(group: "Group") -> dict[str, Any]:
    return {
        "files": [str(clip.file) for clip in group.clips],
        "seconds": round(group.seconds, 1),
        "likely": group.likely,
        "scores": {name: round(score, 4) for name, score in group.scores.items()},
    }


def _show(group: "Group", names: tuple[str, ...], left: int) -> None:
    count, scores = len(group.clips), group.scores
    verdict = f"likely {group.likely}" if group.likely else "no likely member" if scores else "nobody to compare"
    if group.clips[0].direction is None:
        verdict = "no speech"
    head = f"\n{count} clip{'s' * (count > 1)}, {group.seconds:.0f} s: {verdict}  ({left} more to go)"
    click.secho(head, bold=True, err=True)
    lines = [click.format_filename(clip.file) for clip in group.clips[:_MOST_LISTED]] + ["..."] * (count > _MOST_LISTED)
    lines += [f"{key} {name}" + (f" ({scores[name]:+.1f})" if scores else "") for key, name in enumerate(names, 1)]
    click.echo("".join(f"  {line}\n" for line in lines) + _KEYS, err=True)


def _sort(household: "Household", group: "Group", names: dict[str, str]) -> str:
    """Take keys until one deals with the group, and return it."""
    from edge_vp.enrollment.adding import add_strangers
    from edge_vp.enrollment.playback import play

    while (key := _key()) not in (" ", "q", "x"):
        try:
            if key == "p":
                with suppress(KeyboardInterrupt):
                    for file, samples in group.read().items():
                        click.echo(f"Playing {click.format_filename(file)}; Ctrl-C stops.", err=True)
                        play(samples)
                continue
            if key == "s":
                warn(add_strangers(household, list(group.read().values())))
                click.echo("Added to the strangers.")
            elif key == "d":
                click.echo("Deleted.")
            elif key not in (*names, "n") or not _add(
                household, group, names.get(key) or click.prompt("Name", err=True)
            ):
                continue
        except EdgeVpError as error:
            click.echo(f"Error: {error}", err=True)
            continue
        group.delete()
        break
    return key


def _add(household: "Household", group: "Group", name: str) -> bool:
    from edge_vp.enrollment.adding import add_person
    from edge_vp.enrollment.checks import Doubt
    from edge_vp.enrollment.voices import checked_name

    name, recordings = checked_name(name), group.read()
    # A slip of the keys must not make a member out of a stranger.
    if name not in (person.name for person in household.load().people) and not _confirmed(f"Enroll {name} as new?"):
        return False
    try:
        enrolled = add_person(household, name, recordings)
    except Doubt as doubt:
        if not _confirmed(f"Take care: {doubt.finding}. Add it anyway?"):
            return False
        enrolled = add_person(household, name, recordings, force=True)
    click.echo(f"Added to {name}, who now has {enrolled.speech_s:.0f} s of speech.")
    warn(enrolled.warnings)
    return True


def _confirmed(question: str) -> bool:
    click.echo(f"{question} [y/N]", err=True)
    if not (yes := _key() == "y"):
        click.echo(f"Not added. {_KEYS}", err=True)
    return yes


def _key() -> str:
    """The end of piped input quits."""
    return (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1) or "q").lower()
