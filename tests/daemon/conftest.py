from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.site import Site, running_site
from tests.support.speech import build_bundle


@pytest.fixture(scope="session")
def household(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_bundle(tmp_path_factory.mktemp("household") / "home.evp")


@pytest.fixture(scope="session")
def household_without_john(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_bundle(tmp_path_factory.mktemp("household") / "home.evp", ("cori", "lj"))


@pytest.fixture
def site(tmp_path: Path, household: Path) -> Iterator[Site]:
    with running_site(tmp_path, household, verify={"attempts": 100}) as running:
        yield running
        assert "Traceback" not in running.node.log
