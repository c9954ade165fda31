"""Bundles written by released versions must go on opening, with the same answers."""

import json
from pathlib import Path

import pytest

from edge_vp import Recognizer
from edge_vp.bundle.format import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("profile", ["default", "paper"])
def test_a_stored_bundle_gives_its_recorded_scores(version, profile):
    recorded = json.loads((STORED / f"{version}-scores.json").read_text())[profile]
    result = Recognizer.load(STORED / f"{version}-{profile}.bundle").identify_file(STORED / "synthetic-visit.opus")
    assert result.scores == pytest.approx(recorded, abs=0.05)
