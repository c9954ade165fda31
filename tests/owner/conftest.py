import shutil
from functools import partial

import pytest

from edge_vp.demo import CLIPS
from edge_vp.enrollment import paths
from edge_vp.enrollment.household import Household
from edge_vp.training import network
from tests.support.speech import build_bundle


@pytest.fixture(scope="session")
def household(tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("household") / "home.evp")


@pytest.fixture(autouse=True)
def _away_from_real_installations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(paths, "SERVICE_CONFIG", tmp_path / "etc/config.yaml")


@pytest.fixture
def home(tmp_path, household):
    """Three people, where the commands look by default."""
    voices = shutil.copytree(CLIPS / "voices", tmp_path / "voices")
    return Household(shutil.copy(household, tmp_path / "home.evp"), voices)


@pytest.fixture(autouse=True)
def _quick_calibration(monkeypatch):
    """These tests are not about accuracy, so part of the cohort will do."""
    monkeypatch.setattr(network, "network_back_end", partial(network.network_back_end, speakers=40))
