"""How much each close-up camera's picture moves."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from scipy.ndimage import uniform_filter1d

from edge_vp.audio.files import MAX_FILE_HOURS, open_container
from edge_vp.compute.kernel import kernel
from edge_vp.diarization import FRAME_S
from edge_vp.diarization.meeting import runs
from edge_vp.errors import EdgeVpError

MAX_PIXELS = 8192 * 4320
SMOOTHING_S = 1.0
_WIDTH, _HEIGHT = 160, 120
"""Every picture is scaled to this size, so that cameras of any size compare."""
_CONTAINERS = "mov,matroska,avi,asf,mpegts,mpeg,ogg,flv,yuv4mpegpipe"
_BLACK_GREY = 8
_VISIBLE_CHANGE = 6
"""A codec refreshing a still picture changes no pixel by more grey levels than this."""
_LONG_FAULT_S = 30
_LENGTH_NOTED_S, _LENGTH_REFUSED_S, _LENGTH_REFUSED_SHARE = 2, 5, 0.1


class VideoError(EdgeVpError):
    """A video that cannot be read or used."""


class Camera(NamedTuple):
    path: str | PathLike[str]
    offset_s: float = 0.0
    """How long after the audio the video starts; negative if it starts first."""

    @property
    def name(self) -> str:
        return Path(self.path).stem


class Motion(NamedTuple):
    intensity: np.ndarray
    """(frames,) above the camera's resting level; 0 where there is no picture."""
    warnings: list[str]


def check_camera(camera: Camera) -> None:
    """Refuse an unreadable video before any long work."""
    if not abs(camera.offset_s) <= 3600 * MAX_FILE_HOURS:
        raise VideoError(f"{camera.path}: the offset is {camera.offset_s:g} s; give at most {MAX_FILE_HOURS} hours")
    next(_pictures(camera), None)


def read_motion(camera: Camera, frames: int) -> Motion:
    """For audio that is this many frames long."""
    audio_s = frames * FRAME_S
    slack_s = max(_LENGTH_REFUSED_S, _LENGTH_REFUSED_SHARE * audio_s)
    times, change, grey, largest = _measure(camera, audio_s + slack_s).T
    if len(times) < 2:
        raise VideoError(f"{camera.path}: has no moving picture during the audio; check the file and its offset")
    end_s = times[-1] + np.median(np.diff(times))
    if abs(end_s - audio_s) > slack_s:
        ending = f"runs past {times[-1]:.0f} s" if end_s > audio_s else f"ends at {end_s:.0f} s"
        raise VideoError(
            f"{camera.path}: has the wrong length: it {ending} and the audio ends at {audio_s:.0f} s; "
            "check that it shows this meeting, then give its offset or trim it"
        )
    black, still = grey < _BLACK_GREY, largest <= _VISIBLE_CHANGE
    if black.mean() > 0.9:
        raise VideoError(f"{camera.path}: the picture is black; leave this camera out")
    if np.count_nonzero(~still) < 3:
        raise VideoError(f"{camera.path}: the picture is frozen; leave this camera out")
    warnings = _long_fault(camera, times, black, "black") + _long_fault(camera, times, still & ~black, "frozen")
    if abs(end_s - audio_s) > _LENGTH_NOTED_S:
        warnings.append(f"{camera.path} ends at {end_s:.0f} s and the audio at {audio_s:.0f} s; check its offset")

    # Summed over time, changes between consecutive pictures give the same intensity at any frame rate.
    travelled = np.cumsum(np.where(black | np.roll(black, 1), 0, change / np.maximum(grey, _BLACK_GREY)))
    per_second = np.diff(np.interp(np.arange(frames + 1) * FRAME_S, times, travelled)) / FRAME_S
    intensity = uniform_filter1d(per_second, round(SMOOTHING_S / FRAME_S))
    # Sensor noise differs between cameras, and the noisiest must not seem to move most.
    resting = np.quantile(intensity, 0.1) if frames else 0
    return Motion(np.maximum(intensity - resting, 0).astype(np.float32), warnings)


def _long_fault(camera: Camera, times: np.ndarray, faulty: np.ndarray, cause: str) -> list[str]:
    spans = [(times[start], times[end - 1]) for start, end in runs(faulty) if faulty[start]]
    start_s, end_s = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    message = f"{camera.path} is {cause} from {start_s:.0f} s to {end_s:.0f} s, so it shows no motion there"
    return [message] if end_s - start_s > _LONG_FAULT_S else []


def _measure(camera: Camera, until_s: float) -> np.ndarray:
    """(pictures, 4): the time in the audio, then the mean change, mean grey level and largest change."""

    def rows() -> Iterator[tuple[float, ...]]:
        previous, previous_s = None, -np.inf
        for time_s, picture in _pictures(camera):
            if time_s > previous_s:
                yield time_s, *_compare(picture, picture if previous is None else previous)
                previous, previous_s = picture, time_s
            if time_s > until_s:
                break

    return np.fromiter(rows(), np.dtype((float, 4)))


def _pictures(camera: Camera) -> Iterator[tuple[float, np.ndarray]]:
    path = Path(camera.path)
    try:
        with open_container(path, _CONTAINERS) as container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise VideoError(f"{path}: holds no video track that can be decoded; save it as MP4 or Matroska")
            track = container.streams.video[0]
            if track.codec_context.width * track.codec_context.height > MAX_PIXELS:
                raise VideoError(f"{path}: the picture is larger than the limit of 8K; scale it down")
            scaler, first_s = VideoReformatter(), None
            for frame in container.decode(track):
                if frame.time is not None:
                    first_s = frame.time if first_s is None else first_s
                    small = scaler.reformat(frame, _WIDTH, _HEIGHT, "gray", interpolation="AREA")
                    yield frame.time - first_s + camera.offset_s, np.ascontiguousarray(small.to_ndarray())
    except av.FFmpegError as error:
        raise VideoError(f"{path}: not readable as video; save it as MP4, Matroska, WebM or AVI") from error
    except OSError as error:
        raise VideoError(f"{path}: {error.strerror}; check the path and its permissions") from error


@kernel()
def _compare(picture: np.ndarray, previous: np.ndarray) -> tuple[float, float, float]:
    change = grey = largest = 0
    now, before = picture.ravel(), previous.ravel()
    for i in range(len(now)):
        step = abs(now[i] - np.int32(before[i]))
        change += step
        grey += now[i]
        largest = max(largest, step)
    return change / len(now), grey / len(now), float(largest)
