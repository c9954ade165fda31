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
from edge_vp.audio.files import audio_files, read_audio, read_blocks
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
}


def converted(name, options):
    soundfile.write("clean.wav", sentence("john"), 16000, "FLOAT")
    subprocess.run(["ffmpeg", "-v", "error", "-i", "clean.wav", *options.split(), f"file:{name}"], check=True)
    return Path(name)


@pytest.fixture(scope="module")
def recognizer(household):
    return Recognizer.load(household)


@pytest.mark.parametrize(("name", "options"), (LOSSLESS | LOSSY).items())
def test_any_form_gives_the_same_answer(recognizer, name, options):
    file = converted(name, options)
    result, clean = recognizer.identify_file(file), recognizer.identify_file("clean.wav")
    assert result.speaker == clean.speaker == "john"
    assert result.score == pytest.approx(clean.score, rel=0.1 if name in LOSSLESS else 0.35)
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


def join_two_formats(path):
    parts = [converted(f"{rate}.aac", f"-ar {rate}").read_bytes() for rate in (44100, 22050)]
    path.write_bytes(b"".join(parts))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "Is a directory"),
        (Path.touch, "not readable as audio"),
        (lambda path: path.write_text("notes"), "not readable as audio"),
        (lambda path: path.write_text("ffconcat version 1.0\nfile clean.wav\n"), "not readable as audio"),
        (lambda path: path.write_bytes(converted("a.flac", "").read_bytes()[:50_000]), "cut short"),
        (join_two_formats, "joined from several files"),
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
