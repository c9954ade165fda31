import pytest
from hypothesis import settings

from edge_vp import Recognizer
from tests.support.speech import build_bundle

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("home") / "home.evp")


@pytest.fixture(scope="session")
def recognizer(home):
    return Recognizer.load(home)
