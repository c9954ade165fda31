import json

import pytest
import soundfile
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from edge_vp import EdgeVpError, Meeting
from edge_vp.cli import main
from edge_vp.diarization import rttm
from edge_vp.diarization.meeting import Turn
from edge_vp.diarization.rttm import as_field, format_rttm, parse_rttm, read_rttm
from edge_vp.diarization.scoring import score
from edge_vp.diarization.timeline import draw_timeline
from tests.support.meeting import seeded
from tests.support.speech import pause

TURNS = [Turn(0.5, 2.0, "Zoë"), Turn(2.25, 4.0, "b")]
TEXT = format_rttm(TURNS, "talk")


def run(*arguments):
    return CliRunner().invoke(main, ["diarize", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace(" ", "\t").strip(),
        TEXT.replace("ë", "e\u0308").replace(" <NA>\n", "\n\n"),
        ";; notes\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown b <NA> <NA>\n" + TEXT,
        TEXT.replace("talk", "renamed"),
        TEXT.replace("\n", " ;; checked by ear\n").replace("500", "500*"),
        format_rttm([Turn(0, 1, "c")], "other") + TEXT,
    ],
)
def test_a_reference_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "truth.rttm").write_bytes(saved.encode())
    assert read_rttm(tmp_path / "truth.rttm", "talk") == TURNS


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (TEXT.replace("2.250", "2,250").encode(), "line 2"),
        (TEXT.replace("1.500", "nan").encode(), "line 1"),
        (TEXT.replace("1.500", "-1").encode(), "line 1"),
        (TEXT.encode("utf-16"), "UTF-8"),
        (b"", "no turns"),
        ((TEXT.replace("talk", "a") + TEXT.replace("talk", "b")).encode(), "none called talk"),
        (TEXT.encode() * 20, "limit"),
    ],
)
def test_a_bad_reference_is_named(tmp_path, monkeypatch, saved, message):
    monkeypatch.setattr(rttm, "MAX_RTTM_BYTES", 1000)
    (tmp_path / "truth.rttm").write_bytes(saved)
    with pytest.raises(EdgeVpError, match=rf"truth\.rttm: .*{message}"):
        read_rttm(tmp_path / "truth.rttm", "talk")


def test_names_with_spaces_in_a_reference_stay_apart():
    text = TEXT.replace("Zoë", "Speaker 1").replace(" b ", " Speaker 2 ")
    assert [turn.speaker for turn in parse_rttm(text, "talk")] == ["Speaker 1", "Speaker 2"]


@seeded
@given(st.text(), st.text())
def test_any_name_stays_one_field(recording, name):
    text = format_rttm([Turn(1, 2, name)], recording)
    assert len(text.split()) == 10
    assert parse_rttm(text, recording) == [Turn(1, 2, as_field(name))]


@seeded
@given(st.integers(0, len(TEXT)), st.integers(0, 9), st.text(max_size=6) | st.sampled_from(["inf", "1e999", "\0"]))
def test_damaged_text_is_read_or_refused(at, cut, inserted):
    try:
        turns = parse_rttm(TEXT[:at] + inserted + TEXT[at + cut :], "talk")
    except EdgeVpError as error:
        assert "\n" not in str(error)
    else:
        assert all(0 <= turn.start_s <= turn.end_s < 1e6 for turn in turns)


def test_errors_of_a_worked_example():
    truth = [Turn(0, 10, "a"), Turn(10, 20, "b"), Turn(18, 20, "a")]
    errors = score(Meeting(30, (), (Turn(1, 12, "x"), Turn(12, 23, "y")), (Turn(0, 18, "z"),)), truth)
    assert errors.scored_s == pytest.approx(17)
    assert errors[:4] == pytest.approx((5.25 / 17, 0.75 / 17, 2.75 / 17, 1.75 / 17))
    assert errors.paper_error == pytest.approx((1 + 3 + 2) / 20)
    assert errors.initial_purity == pytest.approx((10**2 + 8**2) / 18**2)


def test_names_in_a_picture_are_not_formulas():
    name = r"$\nonsense$ <b> 名"
    picture = draw_timeline(Meeting(5, (), (Turn(0, 1, name),)), name, "svg").decode()
    assert picture.count(r"$\nonsense$ &lt;b&gt;") == 2


def test_the_command_writes_every_output(trio, trio_file, tmp_path):
    (tmp_path / "truth.rttm").write_text(format_rttm(trio.truth, trio_file.stem))
    arguments = [trio_file, "-o", tmp_path / "out.rttm", "--reference", tmp_path / "truth.rttm"]
    report = json.loads(run(*arguments, "--json", "--plot", tmp_path / "out.png").stdout)
    assert (tmp_path / "out.rttm").read_text() == format_rttm([Turn(**turn) for turn in report["turns"]], "team_call")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert len(report["speakers"]) == 3
    table = run(*arguments).stdout
    assert f"DER {report['score']['der']:.1%} (0.25 s collar each side, overlap left out)" in table
    assert table.count("speaker_") == 3


def test_the_command_gives_each_video_its_offset(trio_file, trio_videos, tmp_path):
    videos = ["--video", trio_videos[0], "--offset", 0, "--video", trio_videos[1], "--offset", -60]
    assert "john.mp4: has the wrong length" in run(trio_file, "-o", tmp_path / "out.rttm", *videos).stderr


def test_silence_gives_an_empty_rttm(tmp_path):
    soundfile.write(tmp_path / "quiet.wav", pause(3), 16000)
    result = run(tmp_path / "quiet.wav", "-o", tmp_path / "out.rttm", "--plot", tmp_path / "out.svg")
    assert (result.exit_code, (tmp_path / "out.rttm").read_text()) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.wav -o in.wav", "given twice"),
        ("in.wav -o old.rttm --reference old.rttm", "given twice"),
        ("in.wav -o nowhere/out.rttm", "cannot be written"),
        ("in.wav -o old.rttm/out.rttm", "cannot be written"),
        ("in.wav -o .", "cannot be written"),
        ("in.wav -o old.rttm --plot out.doc", ".png"),
        ("in.wav -o old.rttm --offset 1", "one --offset for each --video"),
        ("in.wav -o old.rttm --transcript a.srt", "RTTM cannot hold text"),
        ("in.wav -o a.srt --transcript a.srt", "given twice"),
        ("in.wav -o old.rttm --rename Ana", "as in speaker_1=Ana"),
        ("in.wav -o old.rttm --rename speaker_1=a/b", "cannot be a name"),
        ("in.wav -o old.rttm --export speaker_1=in.wav", "given twice"),
        ("in.wav -o old.rttm --export speaker_1=a.mp3", "end the name with .wav"),
        ("in.wav -o old.rttm -b gone.evp", "gone.evp"),
        ("in.wav -o old.rttm", "in.wav: not readable as audio"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("in.wav", "old.rttm"):
        (tmp_path / name).write_text("kept")
    result = run(*arguments.split())
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept", "kept"]
