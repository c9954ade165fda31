import shutil
import subprocess
from pathlib import Path

import pytest

from edge_vp import Recognizer, build
from edge_vp.demo import CLIPS
from tests.owner.helpers import named, refusal, report, run, snapshot
from tests.support.node import EDGE_VP
from tests.support.site import running_site
from tests.support.speech import build_bundle


def test_nothing_of_the_person_is_left_and_a_rebuild_leaves_them_out(home):
    recordings = sorted(path.read_bytes() for path in (home.voices.root / "john").iterdir())
    removed = report("remove", "john")
    assert (named("john"), named("lj")) == (None, "lj")
    assert sorted(path.read_bytes() for path in Path(removed["folder"]).iterdir()) == recordings
    build(home.voices.root, "rebuilt.evp")
    assert home.bundle.read_bytes() == Path("rebuilt.evp").read_bytes()


def test_recordings_set_aside_can_be_deleted_later(home):
    assert ".removed/john" in run("remove", "john").stdout
    deleted = report("remove", "john", "--delete-recordings")
    assert (deleted["was_enrolled"], deleted["recordings"]) == (False, "deleted")
    assert not list(home.voices.root.rglob("john"))


def test_recordings_behind_a_link_are_reported_and_left(home):
    (home.voices.root / "john").rename("archive")
    (home.voices.root / "john").symlink_to(Path("archive").absolute())
    assert "archive was only linked to" in report("remove", "john", "--delete-recordings")["warnings"][0]
    assert len(list(Path("archive").iterdir())) == 5


def test_recordings_elsewhere_are_said_to_bring_the_person_back(home):
    assert "would bring them back" in run("remove", "john", "--voices", "other").stderr
    assert "also holds john" in run("inspect").stderr


def test_trouble_with_the_recordings_still_shuts_the_door(home):
    (home.voices.root / ".removed").touch()
    assert "could bring them back" in refusal("remove", "john")
    assert named("john") is None


def test_a_wrong_name_changes_nothing(home, tmp_path):
    before = snapshot(tmp_path)
    assert "did you mean john?" in refusal("remove", "Jon", "--delete-recordings")
    assert "cannot be a name" in refusal("remove", "..", "--delete-recordings")
    assert "No such file" in refusal("remove", "john", "-b", "typo.evp")
    assert snapshot(tmp_path) == before


def test_a_voice_that_stays_under_another_name_is_reported(home):
    shutil.copytree(home.voices.root / "john", home.voices.root / "[b]dad")
    build(home.voices.root, home.bundle)
    people = {person["name"]: person for person in report("inspect")["people"]}
    assert [name for name, person in people.items() if person["confusable"]] == ["[b]dad", "john"]
    assert people["john"]["closest"] == "[b]dad"
    assert "\n[b]dad " in run("inspect").stdout
    assert "may still pass as them" in run("remove", "john").stderr


def test_a_running_daemon_stops_admitting_the_last_person_and_learns_the_next(tmp_path):
    alone = build_bundle(tmp_path / "alone.evp", ("john",))
    with running_site(tmp_path, alone) as site:
        assert site.verify("john")["granted"]
        assert report("remove", "john", "--voices", alone.with_suffix(".voices"))["people"] == 0
        site.status(lambda status: status["people"] == 0)
        assert not site.verify("john")["granted"]
        assert {event["speaker"] for event in site.hear("john")} == {None}
        report("enroll", "john", alone.with_suffix(".voices") / ".removed/john")
        site.status(lambda status: status["people"] == 1)
        assert site.verify("john")["granted"]
        assert "Traceback" not in site.node.log


def test_a_folder_that_only_has_the_name_is_left_alone(home, tmp_path):
    for folder in ("Documents", "john"):
        shutil.copytree(CLIPS / "strangers/awb", folder)
        Path(folder, "thesis.txt").write_text("the only copy")
    before = snapshot(tmp_path / "Documents"), snapshot(tmp_path / "john")
    assert "is not enrolled" in refusal("remove", "Documents", "--voices", ".", "--delete-recordings")
    assert report("remove", "john", "--voices", ".", "--delete-recordings")["recordings"] == "not_found"
    assert (snapshot(tmp_path / "Documents"), snapshot(tmp_path / "john")) == before
    assert named("john") is None


def test_only_recordings_are_erased(home):
    home.voices.root.rename("elsewhere")
    Path("elsewhere/john/consent.pdf").write_text("signed")
    removed = report("remove", "john", "--voices", "elsewhere", "--delete-recordings")
    assert "consent.pdf is not a recording" in removed["warnings"][0]
    assert [path.name for path in Path("elsewhere/.removed").rglob("*.*")] == ["consent.pdf"]
    assert not Path("elsewhere/john").exists()


@pytest.mark.parametrize("linked", ["john", "john/1.opus"])
def test_a_removal_can_be_undone_through_a_relative_link(home, linked):
    link, moved = home.voices.root / linked, Path(linked).name
    link.rename(moved)
    link.symlink_to("../" * len(Path(linked).parts) + moved)
    report("remove", "john")
    assert report("enroll", "john", "voices/.removed/john")["new_recordings"] == 5


def test_a_bundle_that_cannot_be_written_stops_serving_and_loses_nobody_else(home):
    def remove_without_room(name):
        command = ["prlimit", "--fsize=100000", *EDGE_VP, "remove", name]
        return subprocess.run(command, capture_output=True, text=True)

    home.bundle.chmod(0o640)
    for name in ("john", "cori", "john"):
        failed = remove_without_room(name)
        assert (failed.returncode, "admits nobody" in failed.stderr) == (1, True), failed.stderr
        assert not home.bundle.exists()
    assert report("remove", "john")["people"] == 1
    assert Recognizer.load(home.bundle).names == ("lj",)
    assert home.bundle.stat().st_mode & 0o777 == 0o640
    assert [path.name for path in Path().glob("*home*")] == ["home.evp"]


def test_any_change_finishes_a_removal_that_could_not_be_written(home):
    home.withdraw("john")
    report("enroll", "awb", CLIPS / "strangers/awb")
    assert Recognizer.load(home.bundle).names == ("awb", "cori", "lj")


def test_what_a_killed_run_left_is_cleared_away(home):
    (home.voices.root / "new").mkdir()
    leftovers = [Path(".edge-vp-a"), home.voices.root / "lj/.edge-vp-b", home.voices.root / "new/.edge-vp-c"]
    for file in leftovers:
        file.write_bytes(home.bundle.read_bytes()[:1000])
    Path(".edge-vp-d").write_text("the daemon is writing this")
    report("remove", "john")
    assert [path.name for path in Path().rglob(".edge-vp-*")] == [".edge-vp-d"]
    assert list(home.voices.folders()) == ["cori", "lj"]
