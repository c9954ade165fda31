"""Two members taking short turns, and a member speaking over a television."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

from edge_vp import Recognizer, Result
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from tools.benchmarks.common import table
from tools.benchmarks.systems import systems
from tools.trials.people import People

TURN_S, GAP_S, TURNS = 2.0, 0.4, 10
_TELEVISION_DB, _LEAD_S = -15, 5


def stream(recognizer: Recognizer, samples: np.ndarray) -> list[Result]:
    listening = recognizer.stream()
    return listening.push(samples) + listening.flush()


def alternate(recognizer: Recognizer, pair: tuple[str, str], clips: dict[str, list[np.ndarray]]) -> Counter:
    """An event belongs to the turn in which its evidence ends."""
    speakers = [pair[turn % 2] for turn in range(TURNS)]
    said = [
        clips[name][turn // 2 % len(clips[name])][: round(TURN_S * SAMPLE_RATE)] for turn, name in enumerate(speakers)
    ]
    talk = np.concatenate([np.pad(0.05 * x / x.std(), (0, round(GAP_S * SAMPLE_RATE))) for x in said])
    found = stream(recognizer, talk + np.random.default_rng(0).normal(0, 1e-3, len(talk)))
    named = {(int((event.end_s - 0.01) / (TURN_S + GAP_S)), event.speaker) for event in found if event.speaker}
    right = sum(speakers[turn] == name for turn, name in named)
    return Counter(turns=TURNS, right=right, wrong=len(named) - right)


def over_television(recognizer: Recognizer, name: str, clip: np.ndarray, television: np.ndarray) -> Counter:
    """Whether a verify request that opens as the member starts has its answer 2 s after they stop, and the events."""
    sound = np.resize(television, 16 * SAMPLE_RATE) * (clip.std() / television.std() * 10 ** (_TELEVISION_DB / 20))
    sound[_LEAD_S * SAMPLE_RATE :][: len(clip)] += clip
    closed = recognizer.verification().push(sound[_LEAD_S * SAMPLE_RATE :][: len(clip) + 2 * SAMPLE_RATE]) is not None
    names = {event.speaker for event in stream(recognizer, sound)} - {None}
    return Counter(attempts=1, closed=closed, named=names == {name}, misnamed=bool(names - {name}))


def run(voices: Path, work: Path, network: Path) -> str:
    rows, talkers = [], [read_audio(file) for file in audio_files(voices / "background")[:26]]
    for label, system in systems(work, network):
        for room in ("clean", "hallway"):
            people, count = People.from_folder(voices / room), Counter()
            members = list(system.enroll(people).values())
            for first in range(0, len(members) - 3, 4):
                recognizer = system.recognizer(members[first : first + 4])
                for pair in pairwise(recognizer.names):
                    count.update(alternate(recognizer, pair, people.clips))
                for name, television in zip(recognizer.names, talkers[first:], strict=False):
                    for clip in people.clips[name][:3]:
                        count.update(over_television(recognizer, name, clip, television))
            cells = [f"{count['right'] / count['turns']:.0%}", f"{count['wrong']} of {count['turns']}"]
            cells += [f"{count[what] / count['attempts']:.0%}" for what in ("named", "misnamed", "closed")]
            rows.append([label, room, *cells])
    header = [
        "system",
        "room",
        "turns named",
        "wrongly",
        "over a television: named",
        "misnamed",
        "verify answered in 2 s",
    ]
    return table("Households of four", header, rows)
