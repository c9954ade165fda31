from contextlib import closing

import numpy as np

from edge_vp.audio.files import read_audio
from edge_vp.config.settings import UnrecognisedSettings
from edge_vp.daemon.unrecognised import UnrecognisedFolder


def test_the_oldest_clips_make_room_and_the_owners_files_stay(tmp_path):
    (tmp_path / "unrecognised-but-mine.wav").write_bytes(b"x" * 2_000_000)
    with closing(UnrecognisedFolder(UnrecognisedSettings(folder=tmp_path, max_megabytes=1))) as folder:
        for level in range(1, 7):
            folder.keep(np.full(150_000, level / 8, np.float32))
    *clips, own = sorted(tmp_path.iterdir())
    assert own.name == "unrecognised-but-mine.wav"
    assert [read_audio(clip)[0] * 8 for clip in clips] == [4, 5, 6]
    assert {clip.stat().st_mode & 0o777 for clip in clips} == {0o600}
