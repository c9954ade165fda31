"""The spoken challenge on AN4's digit strings: python -m tools.benchmarks.challenge CORPUS TRANSCRIPTS words|voices"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import click
import numpy as np
import soundfile

from edge_vp import Recognizer, build
from edge_vp.antispoofing.challenge import Challenger
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.recognition.result import Result
from edge_vp.recognition.stream import Verification
from tools.benchmarks.common import table
from tools.benchmarks.playback import Surroundings, blocks
from tools.benchmarks.replay import FOLDER, Row, row

WORDS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")
DIGITS = {word: str(digit) for digit, word in enumerate(WORDS)} | {"OH": "0"}
HELD_OUT = slice(1, None, 2)
"""The other speakers, rooms and noises chose the constants."""


class Answer(NamedTuple):
    file: Path
    digits: str
    samples: np.ndarray


class AnyVoice:
    """Stands in for a recogniser, so that the words alone decide."""

    def verification(self, _: object) -> Self:
        return self

    def push(self, _: object) -> None:
        return None

    def finish(self) -> Result:
        return Result("anyone", 0, "match")


class Unchallenged:
    """Stands in for a challenger, so that the voice alone decides."""

    def verification(self, recognizer: Recognizer, _: str, claim: str) -> Verification:
        return recognizer.verification(claim)


def five_digits(corpus: Path, transcripts: Path) -> Iterator[Answer]:
    speakers = sorted((corpus / "speech").glob("an4-*"))[HELD_OUT]
    files = {file.stem.partition("-")[2]: file for speaker in speakers for file in audio_files(speaker)}
    for part in ("train", "test"):
        for line in (transcripts / f"an4_{part}.transcription").read_text().splitlines():
            *words, name = (word.strip("()") for word in line.split() if not word.startswith("<"))
            if name in files and len(words) == 5 and set(words) <= DIGITS.keys():
                yield Answer(files[name], "".join(map(DIGITS.get, words)), np.pad(read_audio(files[name]), 4000))


def passes(recognizer: Recognizer, challenger: Challenger, digits: str, samples: np.ndarray, claim: str) -> bool:
    check = challenger.verification(recognizer, digits, claim)
    check.push(samples)
    return check.finish().speaker is not None


def words(corpus: Path, answers: list[Answer], world: Surroundings, trials: int) -> Iterator[Row]:
    challenger, rng = Challenger(), world.rng

    def heard(digits: str, samples: np.ndarray, *, in_room: bool = True) -> bool:
        return passes(
            AnyVoice(), challenger, digits, world.heard(samples, world.room(), 20) if in_room else samples, ""
        )

    def changed(digits: str, count: int) -> str:
        places = rng.choice(5, count, replace=False)
        return "".join(str((int(d) + rng.integers(1, 10)) % 10) if i in places else d for i, d in enumerate(digits))

    yield row("the digits, close up", (heard(a.digits, a.samples, in_room=False) for a in answers))
    yield row("the digits, in a room", (heard(a.digits, a.samples) for a in answers * 4))
    for count in (1, 2):
        yield row(f"{count} of them wrong", (heard(changed(a.digits, count), a.samples) for a in answers * 2))
    phrases = [f"{number:05}" for number in rng.integers(100_000, size=trials)]
    yield row("a random phrase", (heard(p, answers[i % len(answers)].samples) for i, p in enumerate(phrases)))
    sentences = (read_audio(file)[: 3 * SAMPLE_RATE] for file in audio_files(corpus / "runs")[1::2])
    yield row("other speech", map(heard, phrases, sentences))


def voices(answers: list[Answer], world: Surroundings, network: Path | None) -> Iterator[Row]:
    """Each speaker enrolls their other sentences in one room, where everything is then heard."""
    room, challenger, spoken = world.room(), Challenger(), {answer.file for answer in answers}
    members = list({answer.file.parent: answer for answer in answers}.values())
    members, strangers, recorded = members[:16], members[16:], {}
    with tempfile.TemporaryDirectory() as work:
        for number, member in enumerate(members):
            first, *rest = (read_audio(file) for file in audio_files(member.file.parent) if file not in spoken)
            recorded[str(number)] = np.concatenate([first, rest.pop()])
            Path(work, str(number)).mkdir()
            soundfile.write(Path(work, str(number), "1.wav"), world.heard(np.concatenate(rest), room, 25), SAMPLE_RATE)
        build(work, Path(work, "home.evp"), network=network)
        recognizer = Recognizer.load(Path(work, "home.evp"))

    def granted(digits: str, samples: np.ndarray, claim: str, judge: Any = challenger) -> bool:
        return passes(recognizer, judge, digits, world.heard(samples, room, 20), claim)

    def under(digits: np.ndarray, recording: np.ndarray, gain_db: float) -> np.ndarray:
        loud = np.flatnonzero(np.abs(digits) > 0.1 * np.abs(digits).max())
        part, mixed = np.resize(recording[8000:], loud[-1] - loud[0]), digits.copy()
        mixed[loud[0] : loud[-1]] += part * digits[loud[0] : loud[-1]].std() / part.std() * 10 ** (gain_db / 20)
        return mixed

    yield row("members", (granted(a.digits, a.samples, str(n)) for n, a in enumerate(members) for _ in range(3)))
    plain = Unchallenged()
    yield row(
        "members, by voice alone",
        (granted(a.digits, a.samples, str(n), plain) for n, a in enumerate(members) for _ in range(3)),
    )
    pairs = [(name, strangers[(int(name) + i) % len(strangers)]) for name in recorded for i in range(3)]
    attacks = {
        "a stranger alone": lambda digits, _: digits,
        "before a member's recording": lambda digits, recording: np.concatenate([digits, recording]),
        "after it": lambda digits, recording: np.concatenate([recording, digits]),
    } | {f"over it, {gain:+} dB": lambda d, r, gain=gain: under(d, r, -gain) for gain in (10, 5, 0, -5)}
    for attack, mix in attacks.items():
        yield row(attack, (granted(a.digits, mix(a.samples, recorded[name]), name) for name, a in pairs))
    costs, delays = [], []
    for number, member in enumerate(members):
        check = challenger.verification(recognizer, member.digits, str(number))
        for count, block in enumerate(blocks(world.heard(np.pad(member.samples, (0, 48_000)), room, 20)), 1):
            started, result = time.process_time(), check.push(block)
            costs.append(1000 * (time.process_time() - started))
            if result:
                delays += [0.02 * count - result.end_s] * bool(result.speaker)
                break
    click.echo(f"The dearest block took {max(costs):.1f} ms; grants came {np.median(delays):.1f} s after the digits.")


@click.command()
@click.argument("corpus", type=FOLDER)
@click.argument("transcripts", type=FOLDER)
@click.argument("part", type=click.Choice(["words", "voices"]))
@click.option("--trials", default=1500, help="Of each kind that must not pass.")
@click.option("--network", type=click.Path(exists=True, path_type=Path))
def main(corpus: Path, transcripts: Path, part: str, trials: int, network: Path | None) -> None:
    """TRANSCRIPTS is AN4's etc folder."""
    answers, world = list(five_digits(corpus, transcripts)), Surroundings(corpus, HELD_OUT)
    rows = words(corpus, answers, world, trials) if part == "words" else voices(answers, world, network)
    click.echo(table(part, ("", "attempts", "passed"), rows))


if __name__ == "__main__":
    main()
