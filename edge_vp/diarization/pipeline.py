"""From a recording to a meeting's turns."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike

import numpy as np

from edge_vp.diarization import METHODS, NOBODY, agglomeration, initialisation
from edge_vp.diarization.activity import spoken_frames, with_pauses, without_noises
from edge_vp.diarization.channels import only_own, own_frames, separate_channels
from edge_vp.diarization.clustering import label_speech
from edge_vp.diarization.description import Describer, Description
from edge_vp.diarization.meeting import Meeting, Speaker, turns_of
from edge_vp.diarization.motion import Camera, check_camera, read_motion
from edge_vp.diarization.naming import identify_speakers, named
from edge_vp.diarization.recording import Audio, Recording
from edge_vp.errors import EdgeVpError
from edge_vp.parallel import Progress, each, silently
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.training.background import shipped_background
from edge_vp.training.network import read_network

MAX_SPEAKERS = MAX_CAMERAS = 64


def diarize(
    audio: Audio,
    sample_rate: int | None = None,
    *,
    speakers: int | None = None,
    bundle: str | PathLike[str] | Recognizer | None = None,
    network: str | PathLike[str] | None = None,
    cameras: Sequence[Camera | str | PathLike[str]] = (),
    method: str = "default",
    progress: Progress = silently,
) -> Meeting:
    """Who spoke when in a file, or in samples of shape (n,) or (n, channels) at `sample_rate`."""
    views = [camera if isinstance(camera, Camera) else Camera(camera) for camera in cameras]
    _check_request(speakers, views, method, network is not None)
    recording = Recording(audio, sample_rate)
    recognizer = bundle if bundle is None or isinstance(bundle, Recognizer) else Recognizer.load(bundle)
    model = read_network(network)[1] if network else recognizer.network if recognizer else None
    background = shipped_background("default")
    sections = progress(recording.sections(background.front_end), "Listening", None)

    if method == "default":
        describer = Describer(background, model)
        mix = Description.join(list(map(describer.describe, sections)))
        spoken = mix.spoken
    else:
        spoken = np.concatenate([spoken_frames(frames) for frames in sections])
    motions = each(lambda camera: read_motion(camera, len(spoken)), views, "Watching", progress)
    warnings = recording.warnings + [warning for motion in motions for warning in motion.warnings]
    if not spoken.any():
        return Meeting(recording.duration_s, (), (), warnings=tuple(warnings))
    intensity = np.array([motion.intensity for motion in motions]).T

    initial = np.full(len(spoken), NOBODY)
    if method != "default":
        cepstra = np.concatenate([frames.cepstra for frames in recording.sections(agglomeration.FRONT_END)])[spoken]
        initial[spoken] = _first_clusters(method, cepstra, intensity[spoken] if views else intensity, speakers)
        tracks = [_on_frames(spoken, agglomeration.agglomerate(cepstra, initial[spoken], speakers))]
    else:
        channels = separate_channels(recording.power, spoken)
        apart = 1 < len(channels) <= (speakers or MAX_SPEAKERS)
        described = (_by_channel(recording, channels, describer, progress) if apart else []) or [mix]
        labels = label_speech(described, speakers)
        tracks = [_on_frames(description.spoken, own) for description, own in zip(described, labels, strict=True)]
        if not speakers:
            tracks = [without_noises(track, one.sure) for track, one in zip(tracks, described, strict=True)]

    turns = turns_of([with_pauses(labels) for labels in tracks], "speaker")
    found = tuple(map(Speaker, dict.fromkeys(turn.speaker for turn in turns)))
    if speakers and len(found) < speakers:
        warnings.append(f"only {len(found)} of the {speakers} speakers could be told apart")
    meeting = Meeting(recording.duration_s, found, turns, turns_of([with_pauses(initial)], "cluster"), tuple(warnings))
    enrolled = identify_speakers(recording, meeting, recognizer, join=not speakers) if recognizer else {}
    return named(meeting, enrolled, [camera.name for camera in views], intensity)


def _by_channel(
    recording: Recording, channels: list[int], describer: Describer, progress: Progress
) -> list[Description]:
    """Those without speech are left out."""
    own, first = own_frames(recording.power[:, channels]), 0
    parts: list[list[Description]] = [[] for _ in channels]
    for sections in progress(recording.channel_sections(describer.front_end, channels), "Listening to each", None):
        for column, frames in enumerate(sections):
            parts[column].append(describer.describe(only_own(frames, own[first:, column])))
        first += sections[0].size
    return [description for description in map(Description.join, parts) if description.spoken.any()]


def _on_frames(spoken: np.ndarray, labels: np.ndarray) -> np.ndarray:
    track = np.full(len(spoken), NOBODY)
    track[spoken] = labels
    return track


def _check_request(speakers: int | None, cameras: Sequence[Camera], method: str, has_network: bool) -> None:
    if method not in METHODS:
        raise EdgeVpError(f"{method!r} is not a method; choose one of {', '.join(METHODS)}")
    if speakers is not None and speakers not in range(1, MAX_SPEAKERS + 1):
        raise EdgeVpError(f"there cannot be {speakers} speakers; give 1 to {MAX_SPEAKERS}, or leave the number out")
    if has_network and method != "default":
        raise EdgeVpError(f"the {method} method takes no network; leave out --network or --method")
    if method == "motion" and not cameras:
        raise EdgeVpError("the motion method needs videos; give a --video for each participant")
    if len(cameras) > MAX_CAMERAS:
        raise EdgeVpError(f"{len(cameras)} videos are over the limit; give at most {MAX_CAMERAS}")
    for name, uses in Counter(camera.name for camera in cameras).items():
        if uses > 1:
            raise EdgeVpError(f"{uses} videos are called {name}, and speakers take that name; rename them")
    for camera in cameras:
        check_camera(camera)


def _first_clusters(method: str, cepstra: np.ndarray, intensity: np.ndarray, speakers: int | None) -> np.ndarray:
    if method == "motion":
        return initialisation.by_motion(intensity)
    if method == "linear":
        return initialisation.linear(len(cepstra), speakers)
    return initialisation.improved_linear(cepstra, speakers)
