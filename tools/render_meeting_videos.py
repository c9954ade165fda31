"""Synthetic close-up videos for a meeting: `python -m tools.render_meeting_videos TRUTH.rttm SECONDS FOLDER`

Each speaker gets a drawn figure that moves more while speaking, fidgets while listening and sometimes leaves the
picture, under light that shifts. Cameras differ in size, frame rate and noise. None of this is fitted to real video.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from edge_vp.diarization.meeting import Turn
from edge_vp.diarization.rttm import read_rttm

FORMATS = ((96, 72, 10), (128, 96, 12), (112, 64, 15), (80, 64, 8))
"""Width, height and frames a second."""


class Manner(NamedTuple):
    """The defaults put the mean purity of the motion clusters in the published range of 0.25 to 0.52."""

    speaking: float = 0.5
    """How much speaking adds to a resting movement of 0.3."""
    fidgeting: float = 1.0
    fidgeting_share: float = 0.3
    away_share: float = 0.06
    light_changes_a_minute: float = 1.0


def render_meeting(
    turns: Sequence[Turn], seconds: float, folder: Path, manner: Manner | None = None, seed: int = 0
) -> list[Path]:
    """One video a speaker, named after them."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, name in enumerate(sorted({turn.speaker for turn in turns})):
        width, height, rate = FORMATS[index % len(FORMATS)]
        speaking = np.zeros(round(seconds * rate))
        for turn in turns:
            speaking[round(turn.start_s * rate) : round(turn.end_s * rate)] += turn.speaker == name
        pictures = _pictures(np.random.default_rng([seed, index]), speaking, width, height, rate, manner or Manner())
        paths.append(write_video(folder / f"{name}.mp4", pictures, rate))
    return paths


def write_video(path: Path, pictures: Iterable[np.ndarray], rate: int) -> Path:
    """From grey uint8 pictures."""
    with av.open(f"file:{path}", "w") as container:
        track = container.add_stream("mpeg4", rate, bit_rate=300_000)
        for index, picture in enumerate(pictures):
            if not index:
                track.codec_context.height, track.codec_context.width = picture.shape
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        container.mux(track.encode())
    return path


def _pictures(
    rng: np.random.Generator, speaking: np.ndarray, width: int, height: int, rate: int, manner: Manner
) -> Iterator[np.ndarray]:
    count = len(speaking)

    def wander(seconds: float) -> np.ndarray:
        noise = gaussian_filter1d(rng.normal(size=count), seconds * rate)
        return (noise - noise.mean()) / noise.std()

    def episodes(share: float, seconds: float) -> np.ndarray:
        level = wander(seconds)
        return gaussian_filter1d((level > np.quantile(level, 1 - share)).astype(float), 0.4 * rate)

    fidgeting = manner.fidgeting * episodes(manner.fidgeting_share, 1.5)
    liveliness = (0.3 + manner.speaking * gaussian_filter1d(speaking, 0.3 * rate) + fidgeting) * np.exp(0.3 * wander(4))
    sway, nod, reach, lift = (size * liveliness * wander(0.2) for size in (0.012, 0.012, 0.04, 0.04))
    sway = sway + 1.2 * episodes(manner.away_share, 10)
    changes = rng.random(count) < manner.light_changes_a_minute / 60 / rate
    light = rng.uniform(0.7, 1.2, count + 1)[np.cumsum(changes)] * (1 + 0.03 * wander(5))

    wall = 90 + 150 * gaussian_filter(rng.normal(size=(height, width)), 4)
    grain = rng.normal(0, rng.uniform(0.5, 1.5), (37, height, width))
    y, x = np.linspace(0, 1, height)[:, None], np.linspace(0, 1, width)
    for t in range(count):
        picture = wall
        for across, down, half_width, half_height, grey in (
            (0.5 + sway[t], 1.0, 0.3, 0.42, 40),
            (0.5 + 1.3 * sway[t], 0.36 + nod[t], 0.13, 0.22, 180),
            (0.68 + sway[t] + reach[t], 0.82 + lift[t], 0.06, 0.09, 170),
        ):
            inside = 1 - ((x - across) / half_width) ** 2 - ((y - down) / half_height) ** 2
            picture = picture + np.clip(5 * inside, 0, 1) * (grey - picture)
        yield np.clip(light[t] * picture + grain[t % len(grain)], 0, 255).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rttm", type=Path)
    parser.add_argument("seconds", type=float, help="the length of the audio")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    print(*render_meeting(read_rttm(options.rttm, options.rttm.stem), options.seconds, options.folder), sep="\n")


if __name__ == "__main__":
    main()
