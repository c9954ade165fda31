"""Accuracy and safety on real speech. The floors lie a little under the figures in docs/accuracy.md."""

import numpy as np
import pytest

from edge_vp import Recognizer, build
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.evaluation.figures import hits_at
from tests.support.corpus import VOICES, needs_corpus
from tools.benchmarks.accuracy import score_matrix
from tools.benchmarks.common import CONDITIONS, attempts, indices
from tools.benchmarks.households import households
from tools.benchmarks.strangers import knock

pytestmark = needs_corpus


def hits(recognizer, room):
    clips, speakers = attempts(VOICES, room)
    return hits_at(score_matrix(recognizer, clips)[0], indices(speakers, recognizer.names), 0.01)


@pytest.mark.parametrize(("condition", "floor"), list(zip(CONDITIONS, (0.86, 0.40, 0.48), strict=True)))
def test_hits_at_one_percent_false_accepts(condition, floor):
    assert hits(households(VOICES, "default", None).everyone(condition[0]), condition[1]) >= floor


def test_the_paper_profile_is_near_its_known_figure():
    assert 0.5 < hits(households(VOICES, "paper", None).everyone("clean"), "clean") < 0.7


@pytest.mark.parametrize("size", [1, 2, 5, 26])
@pytest.mark.parametrize("room", ["clean", "hallway"])
def test_streams_admit_at_most_one_stranger_in_a_hundred(size, room):
    pool = households(VOICES, "default", None)
    recognizer = pool.everyone(room) if size == 26 else pool.of(pool.members(room)[7 : 7 + size])
    strangers, admitted, _, _, named = knock(recognizer, *attempts(VOICES, room))
    assert admitted <= 0.01 * strangers
    assert named > 0 or size == 1  # one member makes only a handful of attempts


def test_the_paper_profile_holds_its_rate_in_a_new_room():
    recognizer = households(VOICES, "paper", None).everyone("clean")
    strangers, admitted, _, _, named = knock(recognizer, *attempts(VOICES, "hallway"))
    assert admitted <= 0.01 * strangers
    assert named > 0


def test_no_recorded_noise_is_named_and_few_give_events():
    recognizer = households(VOICES, "default", None).everyone("hallway")
    noises = [read_audio(file) for file in audio_files(VOICES / "noise")]
    events = recognizer.stream().push(np.concatenate(noises))
    assert not any(result.speaker for result in events + [recognizer.identify(clip, 16000) for clip in noises])
    assert len(events) <= 8


def test_a_background_of_ones_own_still_tells_people_apart(tmp_path):
    (tmp_path / "others").mkdir()
    for folder in sorted((VOICES / "background").iterdir())[:24]:
        (tmp_path / "others" / folder.name).symlink_to(folder)
    build(VOICES / "clean/enroll", tmp_path / "own.evp", background=tmp_path / "others")
    recognizer = Recognizer.load(tmp_path / "own.evp")
    clips, speakers = attempts(VOICES, "clean")
    (scores, named), truth = score_matrix(recognizer, clips), indices(speakers, recognizer.names)
    assert hits_at(scores, truth, 0.01) > 0.5
    assert ((named >= 0) & (named != truth)).mean() <= 0.01
