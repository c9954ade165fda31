import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_vp.cli._files import check_outputs, picture_format, write_output
from edge_vp.cli._output import progress_bar, warn
from edge_vp.diarization import METHODS
from edge_vp.errors import EdgeVpError

if TYPE_CHECKING:
    from edge_vp.diarization.meeting import Meeting
    from edge_vp.diarization.scoring import Score

_PATH = click.Path(path_type=Path)


@click.command("diarize")
@click.argument("audio", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, metavar="OUT.rttm", help="The RTTM file to write.")
@click.option("--speakers", type=int, metavar="N", help="How many people speak, if you know.")
@click.option("-b", "--bundle", type=_PATH, help="Name the people enrolled in this bundle.")
@click.option("--network", type=_PATH, metavar="MODEL.onnx", help="Tell voices apart with this speaker network.")
@click.option("--video", "videos", type=_PATH, multiple=True, metavar="CAM", help="One person's close-up camera.")
@click.option(
    "--offset",
    "offsets",
    type=float,
    multiple=True,
    metavar="SECONDS",
    help="How long after the audio a video starts; one for each --video, in order.",
)
@click.option("--method", type=click.Choice(METHODS), default="default", help="The default, or a published one.")
@click.option("--reference", type=_PATH, metavar="TRUTH.rttm", help="Report errors against this.")
@click.option("--plot", type=_PATH, metavar="OUT.png", help="Draw a timeline, as PNG, SVG or PDF.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the talk-time table.")
def command(
    audio: Path,
    output: Path,
    videos: tuple[Path, ...],
    offsets: tuple[float, ...],
    reference: Path | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find who spoke when in the meeting AUDIO."""
    if offsets and len(offsets) != len(videos):
        raise EdgeVpError(f"{len(offsets)} offsets for {len(videos)} videos; give one --offset for each --video")
    image_format = picture_format(plot) if plot else ""
    check_outputs([output, plot], [audio, *videos, reference, options["bundle"], options["network"]])

    from edge_vp import Camera, diarize
    from edge_vp.diarization.rttm import format_rttm, read_rttm

    # A missing extra or a bad reference is found before the long work.
    if plot:
        from edge_vp.diarization.timeline import draw_timeline
    if reference:
        from edge_vp.diarization.scoring import COLLAR_S, score

        truth = read_rttm(reference, audio.stem)

    cameras = list(map(Camera, videos, offsets or [0.0] * len(videos)))
    meeting = diarize(audio, cameras=cameras, progress=progress_bar, **options)
    write_output(output, format_rttm(meeting.turns, audio.stem).encode())
    if plot:
        write_output(plot, draw_timeline(meeting, click.format_filename(audio.name), image_format))
    warn(meeting.warnings)
    if reference and (end_s := max(turn.end_s for turn in truth)) > meeting.duration_s + 1:
        warn([f"{reference} runs to {end_s:.0f} s, past the end of the audio; check that it is this recording's"])
    errors = score(meeting, truth) if reference else None
    if as_json:
        scored = {"score": {**errors._asdict(), "collar_s": COLLAR_S, "overlap": "left out"}} if errors else {}
        click.echo(json.dumps({"file": str(audio), **meeting.as_dict(), **scored}))
        return
    click.echo(_talk_table(meeting))
    if errors:
        click.echo(_error_report(errors, COLLAR_S))


def _talk_table(meeting: "Meeting") -> str:
    talk_time_s, turns = meeting.talk_time_s, Counter(turn.speaker for turn in meeting.turns)
    total_s = sum(talk_time_s.values())
    rows = [
        f"{round(seconds) // 60:6}:{round(seconds) % 60:02}  {seconds / total_s:5.0%}  {turns[name]:5}  {name}"
        for name, seconds in talk_time_s.items()
    ]
    return "\n".join(["talk time  share  turns  speaker", *rows]) if rows else "No speech was found."


def _error_report(errors: "Score", collar_s: float) -> str:
    initial = "" if errors.initial_purity is None else f", from {errors.initial_purity:.2f} in the initial clusters"
    return (
        f"\nDER {errors.der:.1%} ({collar_s} s collar each side, overlap left out): missed {errors.missed:.1%}, "
        f"false alarm {errors.false_alarm:.1%}, confusion {errors.confusion:.1%}\n"
        f"Speech/non-speech plus speaker error {errors.paper_error:.1%} (no collar)\n"
        f"Average cluster purity {errors.purity:.2f}{initial}"
    )
