import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from edge_vp import Camera, EdgeVpError, diarize
from edge_vp.diarization.motion import check_camera, read_motion
from edge_vp.diarization.naming import match_cameras, name_speakers
from edge_vp.diarization.rttm import as_field
from tests.support.meeting import seeded
from tools.render_meeting_videos import write_video


def waving(path, seconds=20, rate=10, size=(48, 64), during=(5, 10), gain=1.0):
    """Stripes that slide at a fixed speed for a while."""
    phases = np.clip(np.arange(round(seconds * rate)) / rate, *during)
    rows = (gain * (120 + 80 * np.sin(12 * np.linspace(0, 1, size[1]) + 3 * phase)) for phase in phases)
    return write_video(path, (np.tile(row, (size[0], 1)).astype(np.uint8) for row in rows), rate)


@pytest.mark.parametrize(("rate", "size", "gain"), [(10, (48, 64), 1), (25, (180, 320), 1), (15, (96, 64), 0.5)])
def test_intensity_is_change_over_grey_at_any_rate_size_and_light(tmp_path, rate, size, gain):
    intensity = read_motion(Camera(waving(tmp_path / "a.mp4", rate=rate, size=size, gain=gain)), 2000).intensity
    assert intensity[600:900].mean() == pytest.approx(3 * 80 * 2 / np.pi / 120, rel=0.1)
    assert intensity[:400].max() < 0.1 > intensity[1100:].max()


@pytest.mark.parametrize("offset_s", [-3, 4])
def test_an_offset_moves_the_motion(tmp_path, offset_s):
    motion = read_motion(Camera(waving(tmp_path / "a.mkv"), offset_s), 2000 + 100 * offset_s)
    assert np.flatnonzero(motion.intensity > 0.6).mean() == pytest.approx(750 + 100 * offset_s, abs=15)
    assert not motion.warnings


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gain": 0.02}, "black"),
        ({"during": (0, 0)}, "frozen"),
        ({"seconds": 12}, "wrong length: it ends at 12 s"),
        ({"seconds": 60}, "wrong length: it runs past"),
        ({"seconds": 0.1}, "no moving picture"),
    ],
)
def test_a_bad_video_is_named_with_the_cause(tmp_path, options, cause):
    with pytest.raises(EdgeVpError, match=rf"left\.mp4: .*{cause}"):
        read_motion(Camera(waving(tmp_path / "left.mp4", **options)), 2000)


def test_a_partial_fault_is_a_warning(tmp_path):
    frozen, short = read_motion(Camera(waving(tmp_path / "a.mp4", seconds=60)), 6400).warnings
    assert "frozen from 10 s to 60 s" in frozen
    assert "ends at 60 s and the audio at 64 s" in short


def test_what_is_no_video_is_refused(tmp_path, trio_file):
    (tmp_path / "notes.mp4").write_text("not a video")
    for camera, cause in [
        (Camera(tmp_path / "notes.mp4"), "not readable as video"),
        (Camera(trio_file), "not readable as video"),
        (Camera(tmp_path / "gone.mp4"), "No such file"),
        (Camera(tmp_path), "directory"),
        (Camera(tmp_path / "notes.mp4", float("nan")), "offset"),
    ]:
        with pytest.raises(EdgeVpError, match=cause):
            check_camera(camera)


def test_damaged_videos_are_read_or_refused(tmp_path):
    whole, rng, refused = waving(tmp_path / "a.mkv").read_bytes(), np.random.default_rng(0), 0
    for _ in range(30):
        damaged = np.frombuffer(whole, np.uint8)[: rng.integers(len(whole) * 2)].copy()
        damaged[rng.integers(min(len(damaged), 1500), size=3)] = rng.integers(256, size=3)
        (tmp_path / "b.mkv").write_bytes(damaged)
        try:
            assert np.isfinite(read_motion(Camera(tmp_path / "b.mkv"), 2000).intensity).all()
        except EdgeVpError:
            refused += 1
    assert 0 < refused < 30


def test_speakers_take_their_cameras_names(trio, trio_videos):
    assert trio.who(diarize(trio.samples, 16000, cameras=trio_videos)) == {"cori": "cori", "john": "john", "lj": "lj"}


def test_a_speaker_without_a_camera_is_numbered(trio, trio_videos):
    assert trio.who(diarize(trio.samples, 16000, cameras=trio_videos[:2]))["lj"] == "speaker_1"


def test_unrelated_motion_seldom_names_anyone():
    rng, named = np.random.default_rng(0), 0
    for _ in range(50):
        labels = rng.permutation(np.arange(24) % 4).repeat(500)
        talking = labels == np.arange(4)[:, None]
        named += len(match_cameras(talking, uniform_filter1d(rng.random((len(labels), 4)), 300, axis=0)))
    assert named <= 4


@seeded
@given(st.lists(st.tuples(*[st.sampled_from([None, "a b", "a_b", "speaker_1", "speaker 2", "c"])] * 2), min_size=1))
def test_names_never_collide(claims):
    assert len({as_field(speaker.name) for speaker in name_speakers(*zip(*claims, strict=True))}) == len(claims)
