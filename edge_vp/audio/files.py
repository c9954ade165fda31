"""Audio files of any common format, decoded as a stream."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.convert import Converter
from edge_vp.errors import AudioError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".aif", ".aiff", ".caf"}
    | {".aifc", ".w64", ".au", ".m4b", ".mov", ".mka", ".mkv", ".webm", ".wma", ".amr", ".3gp"}
)
MAX_FILE_BYTES = 16 << 30
MAX_FILE_HOURS = 12
_BLOCK_SAMPLES = 1 << 16
_CANCELLED = 0.03
_CONTAINERS = "wav,w64,flac,mp3,ogg,mov,aac,aiff,caf,matroska,asf,amr,avi,au"


def audio_files(folder: Path) -> list[Path]:
    """Every audio file at any depth under a folder, in a fixed order, leaving out hidden ones."""

    def refuse(error: OSError) -> None:
        raise AudioError(f"{error.filename}: {error.strerror}; give a folder that you can read") from error

    files, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # links can lead in a circle
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.suffix.lower() in AUDIO_SUFFIXES)


def read_blocks(path: Path | str, *, max_seconds: float = 3600 * MAX_FILE_HOURS) -> Iterator[np.ndarray]:
    """Yield a file as blocks of 16 kHz mono float32."""
    try:
        yield from _decode(Path(path), max_seconds)
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from error
    except av.FFmpegError as error:
        raise AudioError(f"{path}: not readable as audio; save it as WAV, FLAC, MP3, Ogg, Opus or M4A") from error
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror}; check the path and its permissions") from error


def read_audio(path: Path | str, *, max_seconds: float = 3600 * MAX_FILE_HOURS) -> np.ndarray:
    """A whole file as 16 kHz mono float32."""
    return np.concatenate([np.empty(0, np.float32), *read_blocks(path, max_seconds=max_seconds)])


def open_container(path: Path, formats: str) -> InputContainer:
    """Only the listed formats are tried, as a playlist would make the decoder open other files or addresses."""
    path.open("rb").close()  # so that a folder or a missing permission is named as such
    return av.open(f"file:{path}", "r", container_options={"format_whitelist": formats, "protocol_whitelist": "file"})


def _decode(path: Path, max_seconds: float) -> Iterator[np.ndarray]:
    too_long = AudioError(f"longer than the limit of {max_seconds / 60:g} minutes; cut it into parts")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AudioError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB; cut it into parts")
    with open_container(path, _CONTAINERS) as container:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            raise AudioError("holds no audio track that can be decoded; save it as WAV or FLAC")
        track = container.streams.audio[0]
        if (container.duration or 0) > max_seconds * av.time_base:
            raise too_long
        rate = track.codec_context.rate
        converter, decoded = Converter(rate), 0
        for block in _float_blocks(container.decode(track), rate):
            samples = converter.push(_in_phase(block))
            decoded += len(samples)
            if decoded > max_seconds * SAMPLE_RATE:
                raise too_long
            yield samples
        yield converter.push(np.empty(0, np.float32), last=True)


def _float_blocks(frames: Iterator[av.AudioFrame], rate: int) -> Iterator[np.ndarray]:
    """Each of shape (n, channels)."""
    to_float = av.AudioResampler(format="flt", rate=rate, frame_size=_BLOCK_SAMPLES)
    try:
        for frame in chain(frames, [None]):
            for block in to_float.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1)
    except ValueError as error:  # invalid data, or a change of format
        raise AudioError("is damaged, cut short, or joined from several files; export it again") from error


def _in_phase(samples: np.ndarray) -> np.ndarray:
    """A balanced microphone in a stereo jack gives two opposite channels, which would cancel in a mix."""
    if samples.shape[1] != 2:
        return samples
    left, right = samples.T
    with np.errstate(all="ignore"):  # values that are not finite are refused by the converter
        return left if np.var(left + right) < _CANCELLED * np.var(left - right) else samples
