"""Files as people bring them, made with ffmpeg."""

import os
import shutil
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edge_vp import Recognizer
from edge_vp.audio import files
from edge_vp.audio.files import audio_files, read_audio, read_blocks, read_channels
from edge_vp.errors import AudioError
from tests.support.speech import sentence

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")

LOSSLESS = {
    "24 bit.WAV": "-ar 48000 -ac 2 -c:a pcm_s24le",
    "32 bit.wav": "-ar 96000 -c:a pcm_s32le",
    "double.wav": "-ar 44100 -c:a pcm_f64le",
    "rf64.wav": "-rf64 always",
    "left only.wav": "-af pan=stereo|c0=c0",
    "right only.flac": "-af pan=stereo|c1=c0",
    "opposite phase.wav": "-af pan=stereo|c0=c0|c1=-1*c0",
    "one of six.wav": "-af pan=5.1|c3=c0",
    "one of eight.m4a": "-af pan=7.1|c7=c0 -c:a alac",
    "one of sixteen.wav": "-af pan=16c|c9=c0",
    "quiet.wav": "-af volume=-18dB",
    "offset.wav": "-af volume=0.5,dcshift=0.3",
    "голос 声 100%.Flac": "-ar 22050",
    "http:a.aiff": "-ar 44100",
    "really flac.mp3": "-f flac",
}
LOSSY = {
    "8 bit.wav": "-c:a pcm_u8",
    "a.mp3": "-ar 44100 -ac 2 -b:a 128k",
    "a.ogg": "-ar 44100 -c:a libvorbis",
    "a.opus": "-b:a 32k",
    "phone.M4A": "-ar 44100 -b:a 64k",
    "browser.webm": "-b:a 48k",
    "film.mov": "-f lavfi -i color=size=32x32 -shortest -ar 48000",
    "camera.ts": "-c:a aac",
    "camcorder.MTS": "-ar 48000 -c:a ac3 -f mpegts",
    "old.mpg": "-ar 44100",
}


def converted(name, options):
    soundfile.write("clean.wav", sentence("john"), 16000, "FLOAT")
    subprocess.run(["ffmpeg", "-v", "error", "-i", "clean.wav", *options.split(), f"file:{name}"], check=True)
    return Path(name)


@pytest.fixture(scope="module")
def recognizer(household):
    return Recognizer.load(household)


@pytest.mark.parametrize(("name", "options"), (LOSSLESS | LOSSY).items())
def test_any_form_gives_the_same_answer(recognizer, caplog, name, options):
    file = converted(name, options)
    result, clean = recognizer.identify_file(file), recognizer.identify_file("clean.wav")
    assert result.speaker == clean.speaker == "john"
    assert len(read_audio(file)) == pytest.approx(len(sentence("john")), abs=1600)
    assert not caplog.messages
    assert file in audio_files(Path())


@pytest.mark.parametrize("options", ["-ar 8000", "-ar 8000 -c:a pcm_mulaw", "-af aresample=8000,aresample=44100"])
def test_telephone_audio_works_or_is_named_as_the_cause(recognizer, options):
    result = recognizer.identify_file(converted("call.wav", options))
    assert result.speaker == "john" or result.reason == "narrowband"


@pytest.mark.parametrize("name", ["tagged.wav", "tagged.flac", "tagged.ogg", "tagged.m4a", "tagged.mka"])
def test_tags_in_a_windows_code_page_are_harmless(name):
    tag = os.fsdecode("title=Entrée".encode("cp1252"))
    file = converted(name, f"-metadata {tag} -metadata:s {tag}")
    assert b"Entr\xe9e" in file.read_bytes()
    assert len(read_audio(file)) == pytest.approx(len(sentence("john")), abs=1024)


def test_a_recording_that_was_never_closed_is_read():
    content = bytearray(converted("cut.wav", "-bitexact").read_bytes())
    content[4:8] = content[40:44] = bytes(4)
    Path("cut.wav").write_bytes(content[:-1001])
    assert len(read_audio("cut.wav")) == pytest.approx(len(sentence("john")), abs=600)


def beeps(name, options="", at_s=(1, 7), seconds=8):
    """A file with half a second of a tone at each of those times, over faint noise."""
    samples = np.random.default_rng(0).normal(0, 1e-3, seconds * 16000)
    for start_s in at_s:
        samples[start_s * 16000 :][:8000] = np.sin(np.arange(8000) * 0.3) / 2
    soundfile.write("beeps.wav", samples, 16000)
    command = options if "beeps.wav" in options else f"-i beeps.wav {options}"
    subprocess.run(["ffmpeg", "-v", "error", "-y", *command.split(), name], check=True)
    return Path(name)


def heard_at(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.1)
    return pytest.approx(loud[np.diff(loud, prepend=-8000) >= 8000] / 16000, abs=0.2)


@pytest.mark.parametrize("name", ["two.mp4", "two.mkv", "two.ts"])
def test_every_track_is_heard(name):
    beeps("first.wav", "-ar 44100", at_s=[1], seconds=3)
    file = beeps(name, "-i first.wav -i beeps.wav -map 0 -map 1 -c:a aac", at_s=[7])
    assert heard_at(read_audio(file)) == [1, 7]
    first, second = np.concatenate(list(read_channels(file))).T
    assert (heard_at(first), heard_at(second)) == ([1], [7])


@pytest.mark.parametrize(
    ("name", "options", "times"),
    [
        ("gap.webm", "-af aselect='not(between(t,2,5))'", [1, 7]),
        ("gap.ts", "-af aselect='not(between(t,2,5))' -c:a aac", [1, 7]),
        ("late.mkv", "-f lavfi -i color=s=32x32:r=1:d=13 -itsoffset 5 -i beeps.wav -c:v mjpeg -c:a flac", [6, 12]),
        ("clock.ts", "-output_ts_offset 5000 -c:a aac", [1, 7]),
    ],
)
def test_times_are_those_of_the_container(name, options, times):
    assert heard_at(read_audio(beeps(name, options))) == times


@pytest.mark.parametrize(
    ("suffix", "second"), [("mp3", ""), ("mp3", "-ac 2"), ("aac", "-ar 44100"), ("opus", ""), ("ts", "")]
)
def test_joined_files_are_read_to_the_end(suffix, second):
    Path("joined").write_bytes(beeps(f"a.{suffix}").read_bytes() + beeps(f"b.{suffix}", second).read_bytes())
    for samples in (read_audio("joined"), np.concatenate(list(read_channels("joined")))[:, 0]):
        assert heard_at(samples[: 8 * 16000]) == [1, 7]
        assert heard_at(samples[-8 * 16000 :]) == [1, 7]
        assert len(samples) / 16000 == pytest.approx(16, abs=0.3)


def zeroed(content, count):
    return content[: len(content) // 2] + bytes(count) + content[len(content) // 2 + count :]


@pytest.mark.parametrize(
    ("name", "damage", "times"),
    [
        ("glitch.mp3", lambda content: zeroed(content, 200), [1, 7]),
        ("hole.flac", lambda content: zeroed(content, 20_000), [1, 7]),
        ("padded.mp3", lambda content: content + bytes(2048), [1, 7]),
        ("cut.flac", lambda content: content[:-100], [1, 7]),
        ("cut.aac", lambda content: content[:-10], [1, 7]),
        ("half.mka", lambda content: content[: len(content) // 2], [1]),
        (
            "stale.wav",
            lambda content: content[:4] + b"\x24\x7d\0\0" + content[8:40] + b"\0\x7d\0\0" + content[44:],
            [1, 7],
        ),
    ],
)
def test_a_damaged_file_gives_what_it_has_and_one_warning(caplog, name, damage, times):
    file = beeps(name, "-bitexact")
    file.write_bytes(damage(file.read_bytes()))
    assert heard_at(read_audio(file)) == times
    (warning,) = caplog.messages
    assert warning.startswith(f"{name}: holds more than its WAV header" if "stale" in name else f"{name}: is damaged")


def test_a_large_chunk_after_the_samples_is_not_sound(caplog):
    content = beeps("tagged.wav").read_bytes() + b"iXML" + (50_000).to_bytes(4, "little") + b"x" * 50_000
    Path("tagged.wav").write_bytes(content[:4] + (len(content) - 8).to_bytes(4, "little") + content[8:])
    assert (len(read_audio("tagged.wav")), caplog.messages) == (8 * 16000, [])


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "aac", "m4a", "webm", "ogg", "ts"])
def test_random_damage_is_read_or_refused(suffix):
    whole, rng = np.fromfile(beeps(f"a.{suffix}", at_s=[1], seconds=2), np.uint8), np.random.default_rng(0)
    for _ in range(15):
        content = whole.copy()
        content[(len(whole) * rng.random(12) ** 2).astype(int)] = rng.integers(256, size=12)
        content.tofile(f"b.{suffix}")
        try:
            assert np.isfinite(read_audio(f"b.{suffix}", max_seconds=60)).all()
        except AudioError as error:
            assert str(error).startswith(f"b.{suffix}: ")


def test_an_unfinished_recording_is_named():
    Path("cut.m4a").write_bytes(beeps("a.m4a").read_bytes()[:-5000])
    with pytest.raises(AudioError, match="unfinished"):
        read_audio("cut.m4a")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "Is a directory"),
        (Path.touch, "is empty"),
        (lambda path: path.write_text("notes"), "not readable as audio"),
        (lambda path: path.write_text("ffconcat version 1.0\nfile clean.wav\n"), "not readable as audio"),
        (lambda path: converted(path.name, "-ar 4000"), "sample rate is 4000 Hz"),
        (lambda path: converted(path.name, "-f lavfi -i color=d=1 -an -f mov"), "no audio track"),
    ],
)
def test_what_is_not_audio_is_named(make, message):
    make(Path("bad.wav"))
    with pytest.raises(AudioError, match=f"bad.wav: .*{message}"):
        read_audio("bad.wav")


def test_limits_are_met_before_any_decoding(monkeypatch):
    file = converted("long.flac", "")
    with pytest.raises(AudioError, match="longer than the limit"):
        next(read_blocks(file, max_seconds=1))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(AudioError, match="larger than the limit"):
        next(read_blocks(file))


def test_a_long_file_is_streamed():
    soundfile.write("long.wav", np.zeros(600 * 16000, np.int16), 16000)
    tracemalloc.start()
    count = sum(map(len, read_blocks("long.wav")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 600 * 16000
    assert peak < count


def test_a_folder_gives_its_audio_at_any_depth_and_no_litter():
    for name in ("v/a/b/1.WAV", "v/2.mp3", "v/.DS_Store", "v/._2.mp3", "v/notes.txt", "v/.old/3.wav", "far/4.ogg"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("v/linked").symlink_to("../far")
    Path("v/a/circle").symlink_to("..")
    assert list(map(str, audio_files(Path("v")))) == ["v/2.mp3", "v/a/b/1.WAV", "v/linked/4.ogg"]
    with pytest.raises(AudioError, match="missing: No such file"):
        audio_files(Path("missing"))
