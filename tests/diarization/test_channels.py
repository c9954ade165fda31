"""Recordings in which people have channels or tracks of their own."""

import numpy as np
import pytest

from edge_vp import diarize
from edge_vp.diarization.meeting import Turn
from edge_vp.diarization.scoring import score
from tests.support.meeting import stage
from tests.support.speech import sentence

TRUTH = [("john", 1, 1), ("lj", 1, 6), ("john", 2, 11), ("lj", 2, 12), ("john", 3, 18), ("lj", 3, 23)]


@pytest.fixture(scope="module")
def call():
    """(n, 2) with a voice a channel, and the turns. The second sentences overlap."""
    samples, truth = np.random.default_rng(0).normal(0, 3e-4, (29 * 16000, 2)), []
    for voice, number, start_s in TRUTH:
        said = sentence(voice, number)
        samples[start_s * 16000 :][: len(said), int(voice == "lj")] += 0.05 * said / said.std()
        truth.append(Turn(start_s, start_s + len(said) / 16000, voice))
    return samples, truth


def talking_at(meeting, time_s):
    return {turn.speaker for turn in meeting.turns if turn.start_s <= time_s < turn.end_s}


@pytest.mark.parametrize(
    "mixing",
    [
        pytest.param([[1, 0], [0, 1]], id="a call"),
        pytest.param([[1, 0], [0, 0.1]], id="a faint caller"),
        pytest.param([[1, 0.15], [0.15, 1]], id="crosstalk"),
        pytest.param([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0]], id="two stereo tracks and a silent one"),
        pytest.param([[1, 1, 0], [1, 0, 1]], id="the mix as a first track"),
    ],
)
def test_people_on_their_own_channels_may_overlap(call, mixing):
    meeting = diarize(call[0] @ np.array(mixing), 16000)
    assert len(meeting.speakers) == 2
    assert [talking_at(meeting, at) for at in (2, 7, 13)] == [{"speaker_1"}, {"speaker_2"}, {"speaker_1", "speaker_2"}]
    assert score(meeting, call[1]).der < 0.05


@pytest.mark.parametrize("gains", [(1, 1), (1, 0.1), (1, 0), (1, -1)])
def test_copies_of_one_channel_are_one_channel(gains):
    samples = stage("john", "lj").samples
    assert score(diarize(np.outer(samples, gains), 16000), diarize(samples, 16000).turns).der < 0.01


def test_a_channel_may_hold_several_people():
    far, near = stage("john", "lj", long=True), stage("cori")
    samples = np.zeros((len(far.samples) + len(near.samples), 2), np.float32)
    samples[: len(far.samples), 0], samples[len(far.samples) :, 1] = far.samples, near.samples
    assert [len(diarize(samples, 16000, speakers=count).speakers) for count in (None, 1, 2, 4)] == [3, 1, 2, 4]
