import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy import signal

from edge_vp.cli import main
from tests.owner.helpers import refusal, report, snapshot
from tests.support.node import EDGE_VP
from tests.support.speech import pause, sentence


@pytest.fixture
def keep(home):
    """Puts clips where the daemon would."""
    Path("clips").mkdir()
    Path("config.yaml").write_text("node: door\nbundle: home.evp\nunrecognised: {folder: clips}\n")

    def write(*voices):
        for voice in voices:
            for number in (1, 2, 3):
                soundfile.write(f"clips/unrecognised-{number}{voice}.wav", sentence(voice, number), 16000)

    return write


def review(keys):
    result = CliRunner().invoke(main, ["review"], input=keys, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def clips():
    return sorted(path.name for path in Path("clips").iterdir())


def test_clips_are_grouped_by_voice_with_their_likely_owner(keep):
    keep("john", "lj", "awb")
    soundfile.write("clips/unrecognised-quiet.wav", pause(2), 16000)
    groups = report("review")["groups"]
    assert {(frozenset(Path(file).stem[14:] for file in group["files"]), group["likely"]) for group in groups} == {
        (frozenset([voice]), owner) for voice, owner in [("john", "john"), ("lj", "lj"), ("awb", None), ("uiet", None)]
    }
    assert len(groups) == 4


@pytest.mark.parametrize("keys", ["", "q2", " 2", "7?\n", "x   "])
def test_nothing_is_learned_without_the_owner_s_word(keep, tmp_path, keys):
    keep("john")
    before = snapshot(tmp_path)
    assert "likely john" in review(keys)
    assert snapshot(tmp_path) == before


def test_one_key_adds_a_group_to_a_member(keep, home):
    keep("john")
    before = home.load().people[1].speech_s
    assert "Added to john" in review("2")
    assert home.load().people[1].speech_s > before + 6
    assert (len(home.voices.files("john")), clips()) == (8, [])


def test_another_voice_and_a_new_name_are_questioned(keep, home):
    keep("rms")
    before = home.bundle.read_bytes()
    assert "does not sound like john" in review("2n" + "nguest\nn")
    assert (home.bundle.read_bytes(), len(clips())) == (before, 3)
    review("nguest\ny")
    assert [person.name for person in home.load().people] == ["cori", "guest", "john", "lj"]


def test_strangers_outlive_a_build(keep, home):
    keep("awb")
    review("s")
    counted = report("inspect")["stranger_attempts"]
    assert (counted >= 3, clips()) == (True, [])
    home.bundle.unlink()
    assert len(report("build", "voices", "-o", "home.evp")["speech_s"]) == 3
    assert report("inspect")["stranger_attempts"] == counted


def test_only_the_daemon_s_clips_are_deleted(keep):
    keep("awb")
    shutil.copy("clips/unrecognised-1awb.wav", "clips/mine.wav")
    review("x d ")
    assert clips() == ["mine.wav", "unrecognised-1awb.wav", "unrecognised-3awb.wav"]


def test_a_group_is_played(keep):
    keep("awb")
    Path(".asoundrc").write_text(
        f'pcm.!default {{ type file; slave.pcm {{ type null }}; file "{Path.cwd()}/out.raw"; format "raw" }}'
    )
    command = [*EDGE_VP, "review"]  # a process of its own, as ALSA reads its settings once
    assert subprocess.run(command, input="pq", capture_output=True, text=True).stderr.count("Playing") == 3
    played, said = np.fromfile("out.raw", "<i2").astype(float), sentence("awb", 3)
    assert np.abs(signal.correlate(played, said)).max() > 0.99 * np.linalg.norm(played) * np.linalg.norm(said)


def test_without_a_folder_the_setting_is_named(home):
    assert "unrecognised.folder" in refusal("review")
