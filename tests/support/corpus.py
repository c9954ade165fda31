"""Real speech, where a copy of the corpus lies beside the checkout."""

from pathlib import Path

import pytest

VOICES = Path(__file__).resolve().parents[3] / "shared" / "voices"

needs_corpus = pytest.mark.skipif(not VOICES.is_dir(), reason="needs the speech corpus in ../shared/voices")
