import shutil

import pytest

from edge_vp.demo import CLIPS
from edge_vp.enrollment import place
from edge_vp.enrollment.home import Home
from edge_vp.training import calibration, network
from edge_vp.training.cohort import shipped_voices
from tests.support.speech import build_bundle


@pytest.fixture(scope="session")
def household(tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("household") / "home.evp")


@pytest.fixture(autouse=True)
def _away_from_real_installations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(place, "SERVICE_CONFIG", tmp_path / "etc/config.yaml")


@pytest.fixture
def home(tmp_path, household):
    """Three people, where the commands look by default."""
    voices = shutil.copytree(CLIPS / "voices", tmp_path / "voices")
    return Home(shutil.copy(household, tmp_path / "home.evp"), voices)


@pytest.fixture(autouse=True)
def _quick_calibration(monkeypatch):
    """Every change calibrates afresh. These tests are not about accuracy, so part of the cohort will do."""
    for module in (calibration, network):
        monkeypatch.setattr(module, "shipped_voices", lambda profile: shipped_voices(profile)[::3])
