import pytest
import soundfile

from tests.support.meeting import stage
from tests.support.speech import MEMBERS, build_bundle
from tools.render_meeting_videos import Manner, render_meeting


@pytest.fixture(scope="session")
def trio():
    return stage(*MEMBERS, long=True)


@pytest.fixture(scope="session")
def trio_file(trio, tmp_path_factory):
    path = tmp_path_factory.mktemp("meeting") / "team call.wav"
    soundfile.write(path, trio.samples, 16000)
    return path


@pytest.fixture(scope="session")
def trio_videos(trio, tmp_path_factory):
    plain = Manner(speaking=2, fidgeting=0.3, away_share=0, light_changes_a_minute=0)
    return render_meeting(trio.truth, trio.seconds, tmp_path_factory.mktemp("videos"), plain)


@pytest.fixture(scope="session")
def two_enrolled(tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("bundle") / "home.evp", ("cori", "john"))
