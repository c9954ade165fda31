"""Reading a transcript: SRT, WebVTT or the JSON of Whisper and its ports."""

import html
import io
import re
from pathlib import Path
from typing import Annotated, NamedTuple

import av
import msgspec

from edge_vp.audio.files import MAX_FILE_HOURS
from edge_vp.diarization.textfile import parse_file
from edge_vp.errors import EdgeVpError

MAX_TRANSCRIPT_BYTES = 64 << 20
_LONGEST_S = 3600 * MAX_FILE_HOURS
_TIMING_LINE = re.compile(r"^[ \t]*[-\d][\d:.,; \t]*-+>[ \t]*\d", re.MULTILINE)
_SRT_MARKUP = re.compile(r"</?(?:[bisu]|font)(?: [^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_MARKUP = re.compile(r"<[^<>]*>")
_VTT_TIME = re.compile(r"<(?:(\d{1,4}):)?(\d\d):(\d\d\.\d{3})>")


class Phrase(NamedTuple):
    """A word, or a whole cue if its words are not timed. The text keeps the spaces around it."""

    start_s: float
    end_s: float
    text: str


Cue = list[Phrase]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=_LONGEST_S)]
_Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=1000 * _LONGEST_S)]


class _Word(msgspec.Struct):
    word: str = ""
    text: str = ""
    """As whisper-timestamped calls it."""
    start: _Seconds | None = None
    """WhisperX cannot time numerals."""
    end: _Seconds | None = None


class _Segment(msgspec.Struct):
    start: _Seconds
    end: _Seconds
    text: str
    words: list[_Word] | None = None


class _Offsets(msgspec.Struct):
    start: _Milliseconds = msgspec.field(name="from")
    to: _Milliseconds


class _CppSegment(msgspec.Struct):
    offsets: _Offsets
    text: str


class _Whisper(msgspec.Struct):
    segments: list[_Segment] | None = None
    words: list[_Word] = []
    """OpenAI's service lists them apart from the segments."""
    transcription: list[_CppSegment] = []


def read_transcript(path: Path) -> list[Cue]:
    """In order of time. The suffix tells the format."""
    parse = {".srt": parse_srt, ".vtt": parse_vtt, ".json": parse_whisper}.get(path.suffix.lower())
    if not parse:
        raise EdgeVpError(f"{path}: not the name of a transcript; give a .srt, .vtt or Whisper .json file")
    cues = [cue for cue in parse_file(path, parse, MAX_TRANSCRIPT_BYTES) if any(part.text.strip() for part in cue)]
    if not cues:
        raise EdgeVpError(f"{path}: holds no timed text; export the transcript again, with its times")
    return sorted(cues, key=lambda cue: cue[0].start_s)


def parse_srt(text: str) -> list[Cue]:
    return [[cue._replace(text=_SRT_MARKUP.sub("", cue.text))] for cue in _demuxed(text, "srt")]


def parse_vtt(text: str) -> list[Cue]:
    cues = []
    for cue in _demuxed(text, "webvtt"):
        inner = (
            3600 * int(hours or 0) + 60 * int(minutes) + float(s) for hours, minutes, s in _VTT_TIME.findall(cue.text)
        )
        times = [cue.start_s, *(min(max(time, cue.start_s), cue.end_s) for time in inner), cue.end_s]
        texts = [html.unescape(_VTT_MARKUP.sub("", part)) for part in _VTT_TIME.split(cue.text)[::4]]
        cues.append(list(map(Phrase, times, times[1:], texts)))
    return cues


def _demuxed(text: str, subtitle_format: str) -> list[Phrase]:
    """By FFmpeg, as pysubs2 takes WebVTT's identifiers and notes for speech, and its word times for cues."""
    # The demuxers pass over a cue that they cannot read, so the cues are counted.
    expected = len(_TIMING_LINE.findall(text))
    try:
        with av.open(io.BytesIO(text.encode()), "r", format=subtitle_format) as container:
            cues = [
                Phrase(packet.pts / 1000, (packet.pts + (packet.duration or 0)) / 1000, bytes(packet).decode())
                for packet in container.demux()
                if packet.pts is not None
            ]
    except (av.FFmpegError, UnicodeDecodeError) as error:
        raise EdgeVpError(f"not readable as {subtitle_format.upper()}; export it again") from error
    if len(cues) < expected - _passed_over(text):
        raise EdgeVpError(f"only {len(cues)} of its {expected} cues can be read; check their times, or export it again")
    if not all(0 <= cue.start_s <= cue.end_s <= _LONGEST_S for cue in cues):
        raise EdgeVpError(f"has a cue that ends before it starts or lies outside {MAX_FILE_HOURS} hours; correct it")
    return cues


def _passed_over(text: str) -> int:
    """Cues that are rightly left out: those with no text, and those given twice."""
    blocks = [block[match.start() :] for block in re.split(r"\n\s*\n", text) if (match := _TIMING_LINE.search(block))]
    return len(blocks) - len({block.strip() for block in blocks if "\n" in block.strip()})


def parse_whisper(text: str) -> list[Cue]:
    try:
        whisper = msgspec.json.decode(text, type=_Whisper)
    except (msgspec.DecodeError, RecursionError) as error:
        raise EdgeVpError(f"not Whisper's JSON ({error}); export it again, or as SRT") from error
    if whisper.segments is None:
        return [[Phrase(one.offsets.start / 1000, one.offsets.to / 1000, one.text)] for one in whisper.transcription]
    cues, loose = [], whisper.words[::-1]
    for segment in whisper.segments:
        words = segment.words or []
        while loose and (loose[-1].start or 0) < segment.end:
            words.append(loose.pop())
        cues.append(_cut_at_words(segment, words))
    return cues


def _cut_at_words(segment: _Segment, words: list[_Word]) -> Cue:
    """The segment's own text is kept, since ports differ in whether words carry their spaces and punctuation."""
    cuts, times, searched = [], [], 0
    for word in words:
        spelling = (word.word or word.text).strip()
        at = segment.text.find(spelling, searched, searched + len(spelling) + 40)
        if at >= 0 and word.start is not None and word.end is not None:
            # An opening quotation mark goes with the word that follows it.
            space = segment.text.rfind(" ", searched, at)
            cuts.append(at if space < 0 else space)
            times.append((word.start, max(word.start, word.end)))
        searched = at + len(spelling) if at >= 0 else searched
    if not cuts:
        return [Phrase(segment.start, max(segment.start, segment.end), segment.text)]
    spans = zip([0, *cuts[1:]], [*cuts[1:], None], strict=True)
    return [Phrase(*time, segment.text[start:end]) for time, (start, end) in zip(times, spans, strict=True)]
