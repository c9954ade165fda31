import subprocess
import sys
from importlib.metadata import version

from click.testing import CliRunner

from edge_vp.bundle.format import FORMAT_VERSION
from edge_vp.cli import main
from tests.owner.helpers import report, run
from tests.support.speech import MEMBERS


def complete(line):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_EDGE_VP_COMPLETE": "bash_complete"}
    answer = CliRunner().invoke(main, prog_name="edge-vp", env=words).stdout
    return [entry.partition(",")[2] for entry in answer.splitlines()]


def test_completion():
    assert complete("edge-vp e") == ["enroll", "evaluate"]
    assert complete("edge-vp remove --d") == ["--delete-recordings"]


def test_version():
    assert version("edge-vp") in run("--version").stdout


def test_help_imports_nothing_heavy():
    script = "import sys; from edge_vp.cli import main; main(['-h'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "edge_vp.cli.enroll" in words
    assert not {"numpy", "numba", "rich", "av", "yaml"} & set(words)


def test_inspect(home):
    facts = report("inspect", home.bundle)
    assert [(person["name"], person["confusable"]) for person in facts["people"]] == [(n, False) for n in MEMBERS]
    assert all(20 < person["speech_s"] < 30 for person in facts["people"])
    assert (facts["format_version"], facts["false_accept_rates"]) == (FORMAT_VERSION, {"event": 0.01, "verify": 0.001})
    assert "1% of attempts for events, 0.1% for verify" in run("inspect").stdout
