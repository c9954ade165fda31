import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.stats import binomtest

from edge_vp.demo import CLIPS
from edge_vp.evaluation.attempts import Outcome
from edge_vp.evaluation.report import Share, trade_offs
from tests.owner.helpers import refusal, report, run
from tests.support.speech import build_bundle

VISITS, STRANGERS = CLIPS / "visits", CLIPS / "strangers"


def test_counts_agree_with_identify(home):
    lines = run("identify", "-b", home.bundle, "--json", *VISITS.glob("*/*")).stdout.splitlines()
    hits = sum(line["speaker"] == Path(line["file"]).parent.name for line in map(json.loads, lines))
    outcome = report("evaluate", VISITS, "--strangers", STRANGERS)
    assert (outcome["event"]["hits"]["count"], outcome["event"]["hits"]["total"]) == (hits, 9)
    assert 0 < outcome["verify"]["hits"]["count"] <= hits
    assert outcome["event"]["false_accepts"]["total"] == 6
    assert outcome["equal_error_rate"] < 0.1
    assert "cannot confirm 1% for events" in outcome["advice"][0]


def test_break_ins_mix_ups_and_poor_audio_are_named_with_advice(home):
    for folder in ("members/lj", "others"):
        Path(folder).mkdir(parents=True)
        shutil.copy(VISITS / "john/2.opus", f"{folder}/[b].opus")
    soundfile.write("members/lj/silence.wav", np.zeros(16000), 16000)
    outcome = report("evaluate", "members", "--strangers", "others")
    assert outcome["confusions"] == [
        {"truth": "lj", "named": "john", "files": ["members/lj/[b].opus"]},
        {"truth": None, "named": "john", "files": ["others/[b].opus"]},
    ]
    assert outcome["misses"] == {"no_speech": 1}
    for kind in ("event", "verify"):
        assert [outcome[kind][key]["count"] for key in ("hits", "wrong_names", "false_accepts")] == [0, 1, 1]
    text = run("evaluate", "members", "--strangers", "others").stdout
    for part in ("others/[b].opus", "More strangers passed verify", "lj passed as", "no attempts by cori, john"):
        assert part in text


def test_enrolled_recordings_are_noticed_and_no_strangers_is_not_zero_false_accepts(home):
    outcome = report("evaluate", CLIPS / "voices")
    assert outcome["advice"][0].startswith("15 of the attempts are enrolled recordings")
    assert outcome["event"]["false_accepts"] is None


@pytest.mark.parametrize(("count", "total"), [(0, 222), (3, 40), (9, 9)])
def test_intervals_are_exact(count, total):
    share = Share.of(index < count for index in range(total))
    assert (share.low, share.high) == pytest.approx(tuple(binomtest(count, total).proportion_ci()))


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("$a$.svg", b"<?xml")])
def test_plots(home, name, start):
    report("evaluate", VISITS, "--strangers", STRANGERS, "--plot", name)
    assert Path(name).read_bytes().startswith(start)


def test_one_person_needs_strangers_for_a_curve(tmp_path):
    build_bundle(tmp_path / "home.evp", ("john",))
    shutil.copytree(VISITS / "john", "members/john")
    assert report("evaluate", "members")["equal_error_rate"] is None
    assert "nothing to draw" in refusal("evaluate", "members", "--plot", "a.png")
    assert report("evaluate", "members", "--strangers", STRANGERS, "--plot", "a.png")["equal_error_rate"] < 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([STRANGERS], "awb is not in the bundle"),
        (["missing"], "missing: No such file"),
        ([VISITS, "--strangers", "missing"], "missing: No such file"),
        ([VISITS, "--strangers", CLIPS], "both members and strangers"),
        ([VISITS, "--plot", "home.evp"], "not the name of a picture"),
        ([VISITS, "--plot", "nowhere/a.png"], "cannot be written"),
    ],
)
def test_refusals(home, arguments, message):
    assert message in refusal("evaluate", *arguments)


def test_a_missing_extra_is_named(home, monkeypatch):
    monkeypatch.delitem(sys.modules, "edge_vp.evaluation.plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    assert "`plot` extra" in refusal("evaluate", VISITS, "--plot", "a.png")


def test_each_member_s_own_rates_and_the_hits_that_a_threshold_buys(home):
    outcome = report("evaluate", VISITS, "--strangers", STRANGERS)
    for people, kind in (("people", "event"), ("people_verified", "verify")):
        assert sum(share["count"] for share in outcome[people].values()) == outcome[kind]["hits"]["count"]
    assert [row["false_accepts"] for row in outcome["hits_by_false_accepts"]] == [0]
    assert "were the threshold set on these files" in run("evaluate", VISITS, "--strangers", STRANGERS).stdout


def test_hits_by_false_accepts_count_wrong_names_and_poor_audio_as_misses():
    def outcome(truth, *scores):
        return Outcome(Path(), truth, None, "no_match", None, 3, np.array(scores) if scores else None)

    strangers = [outcome(None, score, -1) for score in range(20)]
    members = [outcome("a", 19.5, 0), outcome("a", 18.5, 0), outcome("a", 17.5, 0), outcome("a", 30, 31), outcome("b")]
    rows = trade_offs("ab", strangers + members)
    assert [(row.false_accepts, row.hits.count, row.hits.total) for row in rows] == [
        (0, 1, 5),
        (0.05, 2, 5),
        (0.1, 3, 5),
    ]


def test_identify_takes_folders_and_finds_the_bundle(home):
    lines = [json.loads(line) for line in run("identify", VISITS / "john", "--json").stdout.splitlines()]
    assert [(Path(line["file"]).name, line["candidate"]) for line in lines] == [(f"{n}.opus", "john") for n in "123"]
    assert all(0.5 < line["probability"] <= 1 for line in lines)
