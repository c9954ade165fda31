import shutil
from pathlib import Path

from edge_vp.training.builder import build
from tests.owner.helpers import named, refusal, report, run, snapshot
from tests.support.site import running_site
from tests.support.speech import build_bundle


def test_nothing_of_the_person_is_left_and_a_rebuild_leaves_them_out(home):
    recordings = sorted(path.read_bytes() for path in (home.voices / "john").iterdir())
    removed = report("remove", "john")
    assert (named("john"), named("lj")) == (None, "lj")
    assert sorted(path.read_bytes() for path in Path(removed["folder"]).iterdir()) == recordings
    build(home.voices, "rebuilt.evp")
    assert home.bundle.read_bytes() == Path("rebuilt.evp").read_bytes()


def test_recordings_set_aside_can_be_deleted_later(home):
    assert ".removed/john" in run("remove", "john").stdout
    deleted = report("remove", "john", "--delete-recordings")
    assert (deleted["was_enrolled"], deleted["recordings"]) == (False, "deleted")
    assert not list(home.voices.rglob("john"))


def test_recordings_behind_a_link_are_reported_and_left(home):
    (home.voices / "john").rename("archive")
    (home.voices / "john").symlink_to(Path("archive").absolute())
    assert "archive was only linked to" in report("remove", "john", "--delete-recordings")["warnings"][0]
    assert len(list(Path("archive").iterdir())) == 5


def test_recordings_elsewhere_are_said_to_bring_the_person_back(home):
    assert "would bring them back" in run("remove", "john", "--voices", "other").stderr
    assert "also holds john" in run("inspect").stderr


def test_trouble_with_the_recordings_still_shuts_the_door(home):
    (home.voices / ".removed").touch()
    assert "could bring them back" in refusal("remove", "john")
    assert named("john") is None


def test_a_wrong_name_changes_nothing(home, tmp_path):
    before = snapshot(tmp_path)
    assert "did you mean john?" in refusal("remove", "Jon", "--delete-recordings")
    assert "cannot be a name" in refusal("remove", "..", "--delete-recordings")
    assert "No such file" in refusal("remove", "john", "-b", "typo.evp")
    assert snapshot(tmp_path) == before


def test_a_voice_that_stays_under_another_name_is_reported(home):
    shutil.copytree(home.voices / "john", home.voices / "[b]dad")
    build(home.voices, home.bundle)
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
