"""RTTM, the usual text format for who spoke when."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from edge_vp.audio.files import MAX_FILE_HOURS
from edge_vp.diarization.meeting import Turn
from edge_vp.diarization.textfile import parse_file
from edge_vp.errors import EdgeVpError

MAX_RTTM_BYTES = 8 << 20
_FORM = "SPEAKER RECORDING 1 START DURATION <NA> <NA> NAME <NA> <NA>"
_OTHER_TYPES = {"SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER"}
_OTHER_TYPES |= {"EDIT", "IP", "SU", "CB", "A/P"}


def as_field(text: str) -> str:
    """RTTM has no quoting, so whatever would split or hide a field becomes an underscore."""
    text = unicodedata.normalize("NFC", text)
    return re.sub(r'^"| |;(?=;)', "_", "".join(letter if letter.isprintable() else "_" for letter in text)) or "_"


def format_rttm(turns: Iterable[Turn], recording: str) -> str:
    return "".join(
        f"SPEAKER {as_field(recording)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {as_field(name)} <NA> <NA>\n"
        for start, end, name in turns
    )


def read_rttm(path: Path, recording: str) -> list[Turn]:
    """The turns of the named recording, or of the only one in the file."""
    return parse_file(path, lambda text: parse_rttm(text, recording), MAX_RTTM_BYTES)


def parse_rttm(text: str, recording: str) -> list[Turn]:
    recordings: dict[str, list[Turn]] = defaultdict(list)
    for number, line in enumerate(unicodedata.normalize("NFC", text).splitlines(), 1):
        fields = line.partition(";;")[0].split()
        if not fields or fields[0].startswith((";", "#")) or fields[0].upper() in _OTHER_TYPES:
            continue
        try:
            turn = _turn(fields)
        except ValueError as error:
            raise EdgeVpError(f"line {number} is not a turn; write it as {_FORM}, in seconds such as 1.5") from error
        recordings[fields[1]].append(turn)
    if not recordings:
        raise EdgeVpError("holds no turns, so there is nothing to score against; export the reference again")
    if len(recordings) > 1 and as_field(recording) not in recordings:
        raise EdgeVpError(f"holds several recordings, none called {as_field(recording)}; keep this one's lines only")
    return recordings.get(as_field(recording)) or next(iter(recordings.values()))


def _turn(fields: list[str]) -> Turn:
    kind, _, _, start, duration, _, _, name, *rest = fields
    start_s, duration_s = (float(time.removesuffix("*")) for time in (start, duration))  # * marks an estimate
    if kind.upper() != "SPEAKER" or not all(0 <= time <= 3600 * MAX_FILE_HOURS for time in (start_s, duration_s)):
        raise ValueError(kind)
    # Two fields follow the name, so any others belong to a name that was written with its spaces.
    return Turn(start_s, start_s + duration_s, " ".join([name, *rest[:-2]]))
