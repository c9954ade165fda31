"""`edge-vp enroll`"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_vp.cli._options import PATH, bundle_option, config_option, device_option, json_option, voices_option
from edge_vp.cli._output import progress_bar, warn
from edge_vp.errors import AudioError

if TYPE_CHECKING:
    from edge_vp.audio.microphone import MicrophoneSettings
    from edge_vp.enrollment.changes import Enrolled
    from edge_vp.enrollment.home import Home


@click.command("enroll")
@click.argument("name")
@click.argument("audio", nargs=-1, type=PATH)
@config_option
@bundle_option
@voices_option
@device_option
@click.option("--seconds", type=click.IntRange(15, 300), default=25, show_default=True, help="Speech to record.")
@click.option("--replace", is_flag=True, help="Start afresh, and set the earlier recordings aside.")
@click.option("--force", is_flag=True, help="Go ahead even if it seems to be someone else's voice.")
@json_option
def command(
    name: str, audio: tuple[Path, ...], seconds: int, replace: bool, force: bool, as_json: bool, **options: Any
) -> None:
    """Add a person, or more of their speech.

    Records NAME through the microphone, or takes AUDIO files and folders. A running daemon picks up the change.
    """
    from edge_vp.enrollment.changes import add_person
    from edge_vp.enrollment.doubts import Doubt
    from edge_vp.enrollment.place import Place
    from edge_vp.enrollment.sources import from_files, from_microphone
    from edge_vp.training.voices import checked_name

    name, place = checked_name(name), Place(**options)
    home = place.home
    if audio:
        microphone, offered = None, from_files(name, audio)
    else:
        microphone = place.microphone
        offered = from_microphone(home, name, microphone, seconds, replace=replace, force=force)

    def add(force: bool) -> "Enrolled":
        return add_person(home, name, offered, replace=replace, force=force, progress=progress_bar)

    try:
        enrolled = add(force)
    except Doubt as doubt:
        # Asking spares the person from reading everything again.
        if not (microphone and sys.stdin.isatty()):
            raise
        click.confirm(f"Take care: {doubt.finding}. Enroll it anyway?", abort=True, err=True)
        enrolled = add(True)
    if not as_json:
        click.echo(_as_text(enrolled, home))
        warn(enrolled.warnings)
    test = _test(home, name, microphone) if microphone else None
    if as_json:
        click.echo(json.dumps({"bundle": home.bundle, **enrolled._asdict(), "test": test}, default=str))


def _as_text(enrolled: "Enrolled", home: "Home") -> str:
    verb = {"enrolled": "Enrolled", "extended": "Added to", "replaced": "Replaced"}[enrolled.change]
    lines = [
        f"{verb} {enrolled.name} in {home.bundle}: {enrolled.speech_s:.0f} s of speech.",
        f"Recordings are in {enrolled.folder}: {enrolled.new_recordings} new, {enrolled.earlier_recordings} earlier.",
    ]
    if enrolled.retired_to:
        lines.append(f"Those that were there are now in {enrolled.retired_to}.")
    return click.format_filename("\n".join(lines))


def _test(home: "Home", name: str, microphone: "MicrophoneSettings") -> dict[str, Any] | None:
    from edge_vp import Recognizer
    from edge_vp.enrollment.advice import REMEDIES
    from edge_vp.enrollment.studio import try_out

    try:
        result = try_out(Recognizer.load(home.bundle), microphone)
    except (AudioError, KeyboardInterrupt) as error:
        warn([str(error)] if str(error) else [])
        result = None
    if result is None:
        click.echo("The test was skipped. The enrollment is saved.", err=True)
        return None
    if result.speaker == name:
        verdict = f"Recognised {name} from {result.speech_ms / 1000:.1f} s of speech."
    elif result.speaker:
        verdict = f"Taken for {result.speaker}. Check that these are two people, and add speech of both."
    else:
        verdict = f"Not recognised ({result.reason}): {REMEDIES[result.reason]}."
    scored = f" Score {result.score:.1f}, where {result.threshold:.1f} is needed." if result.scores else ""
    click.echo(verdict + scored, err=True)
    return {"speaker": result.speaker, "score": round(result.score, 4), "reason": result.reason}
