"""A meeting as a file for other people and programs. Names and speech stay text in each format."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import pysubs2

from edge_vp.diarization.attribution import Line
from edge_vp.diarization.meeting import Meeting
from edge_vp.diarization.rttm import format_rttm

TEXT_SUFFIXES = (".srt", ".vtt", ".csv", ".json")
"""The formats that can hold a transcript."""
_WORD_JOINER = "\u2060"


def format_meeting(meeting: Meeting, suffix: str, recording: str, lines: Sequence[Line] | None = None) -> bytes:
    """The turns, or the lines of a transcript. An unknown suffix gives RTTM."""
    rows = [Line(*turn, "") for turn in meeting.turns] if lines is None else lines
    match suffix.lower():
        case ".srt":
            text = _subtitles(rows, "srt", _without_markup)
        case ".vtt":
            text = _subtitles(rows, "vtt", lambda text: _without_markup(html.escape(text, quote=False)))
        case ".csv":
            text = _table(rows, Line._fields[: 3 if lines is None else 4])
        case ".json":
            text = json.dumps(as_json(meeting, lines), ensure_ascii=False, indent=2) + "\n"
        case _:
            text = format_rttm(meeting.turns, recording)
    return text.encode(errors="replace")


def as_json(meeting: Meeting, lines: Sequence[Line] | None) -> dict[str, Any]:
    return meeting.as_dict() | ({} if lines is None else {"lines": [line._asdict() for line in lines]})


def _subtitles(lines: Sequence[Line], subtitle_format: str, escape: Callable[[str], str]) -> str:
    subtitles = pysubs2.SSAFile()
    for start_s, end_s, speaker, said in lines:
        text = escape(re.sub(r"\s*[\r\n]\s*", "\n", ": ".join(filter(None, (speaker, said)))))
        subtitles.append(pysubs2.SSAEvent(round(1000 * start_s), round(1000 * end_s), text))
    return subtitles.to_string(subtitle_format, keep_ssa_tags=True)


def _without_markup(text: str) -> str:
    """SRT has no escapes, so an invisible character breaks up whatever would be read as a tag or a cue's times."""
    return re.sub(r"<(?=[ /]*[a-zA-Z])|\\|\{(?=\\|\w:)|--(?=>)", rf"\g<0>{_WORD_JOINER}", text)


def _table(lines: Sequence[Line], columns: Sequence[str]) -> str:
    table = io.StringIO()
    table.write("\ufeff")  # without it Excel does not take the file for UTF-8
    # Where a spreadsheet splits on semicolons, quotes alone do not keep a formula after one from starting a cell.
    formula = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]{0,9}[=+@-])")
    writer = csv.writer(table)
    writer.writerow(columns)
    for start_s, end_s, *texts in lines:
        row = [f"{start_s:.2f}", f"{end_s:.2f}", *(formula.sub("'", text or "") for text in texts)]
        writer.writerow(row[: len(columns)])
    return table.getvalue()
