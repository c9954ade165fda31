import json
import shutil
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from edge_vp import Recognizer, build
from edge_vp.cli import main
from edge_vp.demo import CLIPS
from edge_vp.errors import BundleError
from edge_vp.training import augmentation
from tests.support.network import write_network
from tests.support.speech import MEMBERS, STRANGERS, sentence


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def voices(tmp_path):
    return shutil.copytree(CLIPS / "voices", tmp_path / "voices")


def newcomer(samples):
    def add(voices):
        (voices / "new").mkdir()
        soundfile.write(voices / "new/1.wav", samples(), 16000, "FLOAT")

    return add


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "voices: No such file"),
        (lambda voices: [shutil.rmtree(folder) for folder in voices.iterdir()], "holds no folders"),
        (lambda voices: (voices / "new").mkdir(), "new: holds no audio files"),
        (lambda voices: (voices / "lj/bad.wav").write_text("not audio"), "bad.wav: not readable"),
        (lambda voices: (voices / "lj").rename(voices / "l\nj"), "cannot be a name"),
        (newcomer(lambda: np.zeros(160_000)), "new has 0.0 s of usable speech"),
        (newcomer(lambda: np.zeros(0)), "new has 0.0 s of usable speech"),
        (newcomer(lambda: sentence("awb")), "needs 6 s"),
        (newcomer(lambda: np.full(16000, np.nan)), "1.wav: the samples include NaN"),
        (newcomer(lambda: np.clip(60 * np.tile(sentence("awb"), 4), -1, 1)), "new is clipped"),
    ],
)
def test_bad_voices_give_one_line_and_keep_the_old_bundle(home, voices, tmp_path, spoil, message):
    output = shutil.copy(home, tmp_path / "home.evp")
    spoil(voices)
    result = run("build", voices, "-o", output)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert output.read_bytes() == home.read_bytes()


def test_a_file_that_is_not_a_bundle_is_never_replaced(voices):
    recording = (voices / "lj/1.opus").read_bytes()
    assert "is not a bundle" in run("build", voices, "-o", voices / "lj/1.opus").stderr
    assert (voices / "lj/1.opus").read_bytes() == recording


@pytest.mark.parametrize(("rate", "message"), [("0.01", "percent sign"), ("90%", "must lie"), ("nan%", "must lie")])
def test_a_doubtful_rate_is_refused(voices, tmp_path, rate, message):
    assert message in run("build", voices, "-o", tmp_path / "x.evp", "--false-accepts", rate).stderr


def test_identify_prints_a_line_a_file_in_order(home, tmp_path):
    files = [CLIPS / "visits/john/1.opus", tmp_path / "missing.wav", CLIPS / "strangers/awb/1.opus"]
    result = run("identify", "-b", home, *files, "--json", "--all-scores")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["file"] for line in lines] == list(map(str, files))
    assert [(line["speaker"], line["reason"]) for line in lines] == [
        ("john", "match"),
        (None, "unreadable"),
        (None, "no_match"),
    ]
    assert tuple(lines[0]["scores"]) == MEMBERS
    assert lines[0]["score"] == lines[0]["scores"]["john"]
    assert (result.exit_code, "missing.wav" in result.stderr) == (1, True)
    assert run("identify", "-b", home, files[2]).exit_code == 0
    assert "edge-vp build" in run("identify", "-b", tmp_path / "none.evp", files[0]).stderr


def test_one_voice_under_two_names_is_reported_and_names_nobody(voices, tmp_path):
    shutil.copytree(voices / "lj", voices / "twin")
    assert [w[:11] for w in build(voices, tmp_path / "x.evp").warnings if "sound alike" in w] == ["lj and twin"]
    assert Recognizer.load(tmp_path / "x.evp").identify(sentence("lj"), 16000).speaker is None


def test_two_voices_under_one_name_are_reported(voices, tmp_path):
    (voices / "john").rename(voices / "lj/more")
    (warning,) = [w for w in build(voices, tmp_path / "x.evp").warnings if "two people" in w]
    assert "lj seem to hold two people" in warning


def test_strangers_who_sound_like_a_member_raise_the_bar(recognizer, voices, tmp_path):
    (tmp_path / "alike").mkdir()
    for number in (1, 2, 3):
        soundfile.write(tmp_path / f"alike/{number}.wav", augmentation.at_speed(sentence("lj", number), 1.03), 16000)
    build(voices, tmp_path / "x.evp", strangers=tmp_path / "alike")
    wary = Recognizer.load(tmp_path / "x.evp")
    assert wary.identify(sentence("lj"), 16000).score < recognizer.identify(sentence("lj"), 16000).score - 1


def test_the_paper_profile_tells_the_voices_apart(voices, tmp_path):
    assert run("build", voices, "-o", tmp_path / "x.evp", "--profile", "paper").stdout.count("s of speech") == 3
    paper = Recognizer.load(tmp_path / "x.evp")
    for voice in MEMBERS:
        scores = paper.identify(sentence(voice), 16000).scores
        assert max(scores, key=scores.get) == voice
    assert not any(paper.identify(sentence(voice), 16000).speaker for voice in STRANGERS)


def test_a_network_travels_in_the_bundle_and_says_what_it_needs(voices, tmp_path, monkeypatch):
    build(voices, tmp_path / "x.evp", network=write_network(tmp_path / "net.onnx"))
    (tmp_path / "net.onnx").unlink()
    recognizer = Recognizer.load(tmp_path / "x.evp")
    assert recognizer.has_network
    scores = recognizer.identify(sentence("cori"), 16000).scores
    assert max(scores, key=scores.get) == "cori"
    assert recognizer.identify(sentence("awb"), 16000).speaker is None
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(BundleError, match=r"x\.evp: .*`neural` extra"):
        Recognizer.load(tmp_path / "x.evp")


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("not a model"),
        lambda path: path.write_text(""),
        lambda path: write_network(path, framework="nemo"),
        lambda path: write_network(path, sample_rate="8000"),
        lambda path: write_network(path, bands=40),
    ],
)
def test_another_kind_of_network_is_refused(voices, tmp_path, write):
    write(tmp_path / "net.onnx")
    result = run("build", voices, "-o", tmp_path / "x.evp", "--network", tmp_path / "net.onnx")
    assert "net.onnx: the network" in result.stderr
    assert "3D-Speaker or WeSpeaker" in result.stderr
