import json
import unicodedata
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
_EXPORT_S = 300


@click.command("diarize")
@click.argument("audio", type=_PATH)
@click.option(
    "-o",
    "--output",
    type=_PATH,
    required=True,
    metavar="OUT",
    help="The file to write: .rttm, .srt, .vtt, .csv or .json.",
)
@click.option("--transcript", type=_PATH, metavar="FILE", help="Put speakers on this SRT, WebVTT or Whisper JSON.")
@click.option("--rename", "renames", multiple=True, metavar="OLD=NEW", help="Give a speaker another name.")
@click.option("--export", "exports", multiple=True, metavar="SPEAKER=OUT.wav", help="Save a speaker's audio.")
@click.option("--speakers", type=int, metavar="N", help="How many people speak, if you know.")
@click.option("-b", "--bundle", type=_PATH, help="Name the people enrolled in this bundle.")
@click.option("--network", metavar="campplus|MODEL.onnx", help="Tell voices apart with this speaker network.")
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
    transcript: Path | None,
    renames: tuple[str, ...],
    exports: tuple[str, ...],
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
    new_names = _pairs(renames, "--rename", "speaker_1=Ana")
    clips = {name: Path(path).expanduser() for name, path in _pairs(exports, "--export", "speaker_1=ana.wav").items()}
    for path in clips.values():
        if path.suffix.lower() != ".wav":
            raise EdgeVpError(f"{path}: exported audio is WAV; end the name with .wav")
    inputs = [
        audio,
        *videos,
        transcript,
        reference,
        options["bundle"],
        Path(options["network"]) if options["network"] else None,
    ]
    check_outputs([output, plot, *clips.values()], inputs)

    from edge_vp import Camera, diarize
    from edge_vp.diarization import formats
    from edge_vp.diarization.attribution import attribute
    from edge_vp.diarization.rttm import read_rttm
    from edge_vp.diarization.transcript import read_transcript
    from edge_vp.enrollment.voices import checked_name

    # A missing extra, a bad name or a bad text file is found before the long work.
    new_names = {old: checked_name(new) for old, new in new_names.items()}
    if transcript and output.suffix.lower() not in formats.TEXT_SUFFIXES:
        raise EdgeVpError(f"{output}: RTTM cannot hold text; end the name with {', '.join(formats.TEXT_SUFFIXES)}")
    cues = read_transcript(transcript) if transcript else []
    if plot:
        from edge_vp.diarization.timeline import draw_timeline
    if reference:
        from edge_vp.diarization.scoring import COLLAR_S, score

        truth = read_rttm(reference, audio.stem)

    cameras = list(map(Camera, videos, offsets or [0.0] * len(videos)))
    meeting = diarize(audio, cameras=cameras, progress=progress_bar, **options).renamed(new_names)
    sounds = (
        _exported(audio, meeting, {path: new_names.get(name, name) for name, path in clips.items()}) if clips else {}
    )
    lines = attribute(meeting, cues) if transcript else None
    write_output(output, formats.format_meeting(meeting, output.suffix, audio.stem, lines))
    for path, sound in sounds.items():
        write_output(path, sound)
    if plot:
        write_output(plot, draw_timeline(meeting, click.format_filename(audio.name), image_format))
    warn(meeting.warnings)
    if reference:
        _check_length(reference, max(turn.end_s for turn in truth), meeting)
    if transcript:
        _check_length(transcript, cues[-1][-1].start_s, meeting)
    errors = score(meeting, truth) if reference else None
    if as_json:
        scored = {"score": {**errors._asdict(), "collar_s": COLLAR_S, "overlap": "left out"}} if errors else {}
        click.echo(json.dumps({"file": str(audio), **formats.as_json(meeting, lines), **scored}))
        return
    click.echo(_talk_table(meeting))
    if errors:
        click.echo(_error_report(errors, COLLAR_S))


def _pairs(given: tuple[str, ...], option: str, example: str) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, _, value = text.partition("=")
        name = unicodedata.normalize("NFC", name).strip()
        if not name or not value or name in pairs:
            raise EdgeVpError(f"{option} {text!r} is incomplete or repeated; give each speaker once, as in {example}")
        pairs[name] = value
    return pairs


def _exported(audio: Path, meeting: "Meeting", speakers: dict[Path, str]) -> dict[Path, bytes]:
    from edge_vp.diarization.excerpts import as_wav, speaker_audio
    from edge_vp.diarization.recording import Recording

    meeting.check_speakers(speakers.values())
    sounds = speaker_audio(Recording(audio).blocks(), meeting.turns, speakers.values(), _EXPORT_S)
    for speaker, samples in sounds.items():
        if not len(samples):
            raise EdgeVpError(f"{speaker} never speaks alone, so there is no audio to export; use another recording")
    return {path: as_wav(sounds[speaker]) for path, speaker in speakers.items()}


def _check_length(path: Path, end_s: float, meeting: "Meeting") -> None:
    if end_s > meeting.duration_s + 1:
        warn([f"{path} runs to {end_s:.0f} s, past the end of the audio; check that it is this recording's"])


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
