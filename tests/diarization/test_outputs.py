"""What is handed to other people: subtitles, tables, transcripts and a speaker's audio."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from edge_vp import EdgeVpError, Meeting, Recognizer
from edge_vp.cli import main
from edge_vp.diarization.attribution import Line, attribute
from edge_vp.diarization.excerpts import speaker_audio
from edge_vp.diarization.formats import format_meeting
from edge_vp.diarization.meeting import Speaker, Turn
from edge_vp.diarization.transcript import parse_srt, parse_vtt, parse_whisper, read_transcript
from tests.support.meeting import seeded
from tests.support.speech import sentence


def meeting_of(*turns):
    turns = tuple(Turn(*turn) for turn in turns)
    return Meeting(60, tuple(map(Speaker, dict.fromkeys(turn.speaker for turn in turns))), turns)


TALK = meeting_of((0.5, 2, "Zoë"), (2.25, 4, "b"))
SRT = "1\n00:00:00,400 --> 00:00:02,100\n<i>Is it</i>\n42\n\n2\n00:00:02,100 --> 00:00:04,000\nR&D says 1 < 2\n"
VTT = (
    "WEBVTT - title\n\nNOTE made by hand\n\nid-1\n00:00.400 --> 00:02.100 align:start\n<v Old>Is it\n42</v>\n\n"
    "NOTE another\n\nid-2\n00:00:02.100 --> 00:00:04.000\nR&amp;D says 1 &lt; 2\n"
)
LINES = [Line(0.4, 2.1, "Zoë", "Is it\n42"), Line(2.1, 4, "b", "R&D says 1 < 2")]
SEGMENT = {"start": 0.5, "end": 4, "text": ' Well? "Yes", 42.'}
WORDS = [{"word": "Well", "start": 0.5, "end": 2}, {"word": "Yes", "start": 2.2, "end": 4}, {"word": "42"}]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines_of(name, text):
    Path(name).write_bytes(text.encode())
    return attribute(TALK, read_transcript(Path(name)))


@pytest.mark.parametrize(
    ("suffix", "start"),
    [
        (".SRT", "1\n00:00:00,500 --> 00:00:02,000\nZoë\n\n2\n"),
        (".vtt", "WEBVTT\n\n1\n00:00:00.500 --> 00:00:02.000\nZoë\n\n2\n"),
        (".csv", "\ufeffstart_s,end_s,speaker\r\n0.50,2.00,Zoë\r\n2.25"),
        (".json", '{\n  "duration_s": 60,'),
        (".txt", "SPEAKER talk 1 0.500 1.500 <NA> <NA> Zoë"),
    ],
)
def test_the_suffix_chooses_the_format(suffix, start):
    assert format_meeting(TALK, suffix, "talk").decode().startswith(start)


@pytest.mark.parametrize(
    "name", ["<b>Al</b>", "{\\an8}A", "A\\Nick", "R&amp;D", "00:00:01,000 --> 00:00:02,000", "{\\p1}"]
)
@pytest.mark.parametrize(("suffix", "parse"), [(".srt", parse_srt), (".vtt", parse_vtt)])
def test_a_name_stays_text_in_subtitles(name, suffix, parse):
    ((phrase,),) = parse(format_meeting(TALK, suffix, "", [Line(1, 2, name, "one\n\ntwo")]).decode())
    assert phrase.text.replace("\u2060", "") == f"{name}: one\ntwo"


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "a;=1", 'a,"b"\n=1'])
def test_no_cell_of_a_spreadsheet_is_a_formula(text, delimiter):
    table = format_meeting(TALK, ".csv", "", [Line(1, 2, text, text)]).decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(table), delimiter=delimiter) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert [cell.replace("'", "") for cell in list(csv.reader(io.StringIO(table)))[1][2:]] == [text, text]


@pytest.mark.parametrize(("name", "text"), [("a.srt", SRT), ("a.VTT", VTT)])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.strip])
def test_each_cue_gets_its_speaker(name, text, saved):
    assert lines_of(name, saved(text)) == LINES


def test_empty_cues_are_left_out():
    assert lines_of("a.srt", "0\n00:00:00,000 --> 00:00:00,400\n\n" + SRT) == LINES


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("whisper.json", json.dumps({"segments": [SEGMENT | {"words": WORDS}]})),
        ("service.json", json.dumps({"segments": [SEGMENT], "words": WORDS})),
        ("a.vtt", 'WEBVTT\n\n00:00.500 --> 00:04.000\nWell?<00:00:02.000> <00:02.200><c>"Yes", 42.</c>'),
    ],
)
def test_timed_words_are_cut_where_the_speaker_changes(name, text):
    assert [line[2:] for line in lines_of(name, text)] == [("Zoë", "Well?"), ("b", '"Yes", 42.')]


def test_text_goes_to_whoever_is_near_or_to_nobody():
    segments = [{"offsets": {"from": at, "to": at + 100}, "text": "Hm"} for at in (4500, 30_000)]
    assert [line.speaker for line in lines_of("cpp.json", json.dumps({"transcription": segments}))] == ["b", None]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", SRT, "not the name of a transcript"),
        ("a.srt", "just words", "no timed text"),
        ("a.srt", SRT.replace("02,100 -->", "02;100 -->"), "only 1 of its 2 cues"),
        ("a.vtt", VTT.replace("00:00:02.100 -->", "2 -->"), "only 1 of its 2 cues"),
        ("a.json", '{"text": "Hello"}', "no timed text"),
        ("a.json", '{"segments": [{"start": -1, "end": 1, "text": ""}]}', r"segments\[0\].start"),
    ],
)
def test_a_bad_transcript_is_named(name, text, message):
    with pytest.raises(EdgeVpError, match=f"{name}: .*{message}"):
        lines_of(name, text)


@pytest.mark.parametrize(
    ("parse", "text"),
    [(parse_srt, SRT), (parse_vtt, VTT), (parse_whisper, json.dumps({"segments": [SEGMENT | {"words": WORDS}]}))],
)
@seeded
@given(st.integers(0, 200), st.integers(0, 9), st.text(max_size=6) | st.sampled_from(["9" * 30, "\n\n", "-", "\0"]))
def test_a_damaged_transcript_is_read_or_refused(parse, text, at, cut, inserted):
    try:
        lines = attribute(TALK, parse(text[:at] + inserted + text[at + cut :]))
    except EdgeVpError as error:
        assert "\n" not in str(error)
    else:
        assert all(0 <= line.start_s <= line.end_s < 1e6 for line in lines)


def test_renaming_swaps_and_joins():
    meeting = meeting_of((0, 1, "a"), (1, 2, "b"), (2, 3, "c"))
    assert [turn.speaker for turn in meeting.renamed({"a": "b", "b": "a"}).turns] == ["b", "a", "c"]
    assert meeting.renamed({"b": "a"}) == meeting_of((0, 2, "a"), (2, 3, "c"))
    with pytest.raises(EdgeVpError, match="those found are: a, b, c"):
        meeting.renamed({"d": "e"})


def test_a_speakers_audio_keeps_away_from_the_others():
    clock = np.arange(60 * 16000, dtype=np.float32) / 16000
    turns = meeting_of((0, 20, "a"), (10, 12, "b"), (20, 30, "b"), (30, 60, "a")).turns
    whole, sample = (speaker_audio(np.array_split(clock, 7), turns, "a", most_s)["a"] for most_s in (300, 9))
    assert np.array_equal(whole, clock[(clock < 9.75) | (abs(clock - 16 + 1e-5) < 3.75) | (clock >= 30.25)])
    assert len(sample) / 16000 == pytest.approx(9, abs=1)
    assert sample[0] < 20 < 40 < sample[-1]


def test_from_a_meeting_to_named_subtitles_and_an_enrolled_person(trio, trio_file):
    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr

    first = trio.truth[0].speaker
    Path("said.json").write_text(
        json.dumps({"segments": [{"start": a, "end": b, "text": who} for a, b, who in trio.truth]})
    )
    options = "-o out.srt --transcript said.json --rename speaker_1=Ana --export Ana=ana.wav"
    run("diarize", trio_file, *options.split())
    said = [phrase.text for (phrase,) in parse_srt(Path("out.srt").read_text())]
    assert [text.startswith("Ana: ") for text in said] == [turn.speaker == first for turn in trio.truth]
    run("enroll", "Ana", "ana.wav", "-b", "home.evp")
    assert Recognizer.load("home.evp").identify(sentence(first), 16000).speaker == "Ana"
