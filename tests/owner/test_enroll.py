"""Enrolling from files."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import pytest
import soundfile

from edge_vp import EdgeVpError, Recognizer, build
from edge_vp.bundle import format as bundle_format
from edge_vp.demo import CLIPS
from edge_vp.enrollment import adding, paths
from edge_vp.enrollment.household import Household
from edge_vp.enrollment.voices import check_new_name
from tests.owner.helpers import named, refusal, report, run, snapshot
from tests.support.network import write_network
from tests.support.node import EDGE_VP
from tests.support.speech import sentence

AWB, RMS = CLIPS / "strangers/awb", CLIPS / "strangers/rms"


def test_the_first_person_starts_a_private_bundle_and_folder():
    result = run("enroll", "Zoë [b] {0}", CLIPS / "voices/john")
    assert "Enrolled Zoë [b] {0} in home.evp" in result.stdout
    assert (named("john"), named("awb")) == ("Zoë [b] {0}", None)
    assert len(list(Path("voices/Zoë [b] {0}").iterdir())) == 5
    assert all(path.stat().st_mode & 0o077 == 0 for path in Path().rglob("*"))


def test_a_newcomer_retrains_nobody_and_a_rebuild_agrees(home):
    before = home.load()
    assert report("enroll", "awb", AWB)["people"] == 4
    after = home.load()
    assert all(np.array_equal(a.codebook, b.codebook) for a, b in zip(before.people, after.people[1:], strict=True))
    build(home.voices.root, "rebuilt.evp")
    enrolled, rebuilt = (Recognizer.load(b).identify(sentence("awb"), 16000) for b in (home.bundle, "rebuilt.evp"))
    assert enrolled.speaker == "awb"
    assert enrolled.scores == pytest.approx(rebuilt.scores, abs=1e-3)


def test_adding_keeps_earlier_recordings_and_counts_each_once(home):
    before = home.load().people[1].speech_s
    visit = CLIPS / "visits/john/1.opus"
    shutil.copy(CLIPS / "visits/john/2.opus", home.voices.root / "john/by hand.opus")
    added = report("enroll", "john", visit, shutil.copy(visit, "copy.opus"), CLIPS / "voices/john/1.opus")
    assert (added["change"], added["new_recordings"], added["earlier_recordings"]) == ("extended", 1, 6)
    assert before + 5 < added["speech_s"] < before + 8.5
    assert "check that all of it is theirs" in added["warnings"][0]


def test_missing_earlier_recordings_are_never_dropped_unasked(home, tmp_path):
    (home.voices.root / "john/1.opus").unlink()
    before = snapshot(tmp_path)
    assert "--replace" in refusal("enroll", "john", CLIPS / "visits/john", "--force")
    assert snapshot(tmp_path) == before
    replaced = report("enroll", "john", CLIPS / "visits/john", "--replace")
    assert (replaced["change"], len(list(Path(replaced["retired_to"]).iterdir()))) == ("replaced", 4)
    assert len(list((home.voices.root / "john").iterdir())) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lj", AWB / "1.opus"], "1.opus does not sound like lj"),
        (["john", CLIPS / "visits/lj/3.opus"], "sounds like lj"),
        (["john", "silence.wav"], "no_speech"),
        (["pair", CLIPS / "voices/john", CLIPS / "voices/lj"], "two people"),
        (["John", CLIPS / "voices/john"], "differs only in case from john"),
        (["new", AWB / "1.opus"], "needs 6 s"),
        (["new", "silence.wav"], "0.0 s of usable speech"),
        (["new", AWB, "missing.wav"], "missing.wav: No such file"),
        (["new", "a" * 300], "File name too long"),
        (["new", "empty"], "holds no audio files"),
        (["../new", AWB], "cannot be a name"),
        (["john\u200b", AWB], "invisible"),
        (["jo\u200dhn", AWB], "invisible"),
        (["\u3164", AWB], "invisible"),
        (["__MACOSX", AWB], "builds skip"),
        (["new", "--source", "porch"], "no source is called"),
        (["声" * 100, AWB], "File name too long"),
        (["new", AWB, "-b", "silence.wav"], "is not a bundle"),
        (["new", AWB, "-b", "nowhere/home.evp"], "cannot be written"),
        (["new", AWB, "--voices", "silence.wav"], "cannot be stored there"),
        (["new", AWB, "-c", "missing.yaml"], "missing.yaml: No such file"),
        (["new"], "systemctl stop edge-vp"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(home, tmp_path, arguments, message):
    soundfile.write("silence.wav", np.zeros(160_000), 16000)
    Path("empty").mkdir()
    before = snapshot(tmp_path)
    assert message in refusal("enroll", *arguments, "--device", "no such microphone")
    assert snapshot(tmp_path) == before


def test_force_overrules_a_doubt(home):
    assert report("enroll", "lj", AWB / "1.opus", "--force")["new_recordings"] == 1


def test_a_damaged_bundle_is_not_replaced_by_a_household_of_one(home):
    home.bundle.write_bytes(damaged := home.bundle.read_bytes()[:-9])
    assert "truncated" in refusal("enroll", "awb", AWB)
    assert home.bundle.read_bytes() == damaged


def test_earlier_recordings_count_towards_the_limit(home, monkeypatch):
    monkeypatch.setattr(adding, "MOST_MINUTES", 0.5)
    assert "limit of 0.5 minutes" in refusal("enroll", "john", CLIPS / "visits/john")


@pytest.mark.parametrize("trouble", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("arguments", [["awb", AWB], ["john", CLIPS / "visits/john", "--replace"]])
def test_trouble_while_saving_undoes_everything(home, tmp_path, monkeypatch, trouble, arguments):
    def fail(*_):
        raise trouble

    monkeypatch.setattr(bundle_format, "write_atomically", fail)
    before = snapshot(tmp_path)
    assert run("enroll", *arguments).exit_code == 1
    assert snapshot(tmp_path) == before


def test_an_interruption_after_saving_keeps_the_recordings(home, monkeypatch):
    def save_and_stop(self, bundle, save=Household.save):
        save(self, bundle)
        raise KeyboardInterrupt

    monkeypatch.setattr(Household, "save", save_and_stop)
    run("enroll", "awb", AWB)
    assert (named("awb"), len(list((home.voices.root / "awb").iterdir()))) == ("awb", 3)


def test_changes_at_the_same_time_all_take_effect(home):
    commands = [["enroll", "awb", AWB], ["enroll", "rms", RMS], ["remove", "john"]]
    processes = [subprocess.Popen([*EDGE_VP, *command, "-b", home.bundle]) for command in commands]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert Recognizer.load(home.bundle).names == ("awb", "cori", "lj", "rms")


def test_network_rates_and_strangers_outlive_everyone(tmp_path):
    def settings():
        bundle = Household(Path("home.evp"), Path("voices")).load()
        kept = bundle.background, bundle.rates, bundle.strangers
        return msgspec.msgpack.encode(kept, enc_hook=np.ndarray.tobytes)

    shutil.copytree(CLIPS / "voices/john", "voices/john")
    build("voices", "home.evp", network=write_network(tmp_path / "net.onnx"), strangers=RMS, false_accept_rate=0.005)
    before = settings()
    report("remove", "john")
    report("enroll", "lj", CLIPS / "voices/lj")
    assert settings() == before
    assert report("inspect")["network"]


def test_the_paper_profile_can_be_changed_too(home):
    build(home.voices.root, home.bundle, profile="paper")
    report("enroll", "awb", AWB)
    report("remove", "john")
    scores = Recognizer.load(home.bundle).identify(sentence("awb"), 16000).scores
    assert (max(scores, key=scores.get), list(scores)) == ("awb", ["awb", "cori", "lj"])
    assert report("inspect")["profile"] == "paper"


def test_the_configuration_says_where_and_two_of_them_are_not_guessed_between(home):
    paths.SERVICE_CONFIG.parent.mkdir()
    paths.SERVICE_CONFIG.write_text("node: door\nbundle: door.evp\n")
    added = report("enroll", "awb", AWB)
    assert [Path(added[key]) for key in ("bundle", "folder")] == [
        Path("etc/door.evp").absolute(),
        Path("etc/voices/awb").absolute(),
    ]
    Path("config.yaml").write_text("node: door\nbundle: home.evp\n")
    assert "choose one with -c" in refusal("remove", "john")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_bundle_that_root_starts_belongs_to_the_owner_of_its_folder():
    Path("service").mkdir()
    os.chown("service", 1234, 1234)
    report("enroll", "awb", AWB, "-b", "service/home.evp")
    assert Path("service/home.evp").stat().st_uid == 1234


@pytest.mark.parametrize("name", ["علی\u200cپور", "👩\u200d🔧", "❤\ufe0f\u200d🔥", "देवी"])
def test_names_that_need_joiners_are_taken(name):
    check_new_name(name)
    with pytest.raises(EdgeVpError, match="invisible"):
        check_new_name("\u200d" + name)


def test_a_stranger_s_clip_is_not_carried_in_by_genuine_ones(home):
    assert "1.opus does not sound like lj" in refusal("enroll", "lj", CLIPS / "visits/lj", AWB / "1.opus")
