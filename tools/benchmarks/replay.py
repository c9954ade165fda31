"""Replays refused, honest repeats refused, and the cost: python -m tools.benchmarks.replay CORPUS VOICES DIGITS"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np

from edge_vp import Recognizer, build
from edge_vp.antispoofing.fingerprint import fingerprint
from edge_vp.antispoofing.replay import HeardAttempt, ReplayGuard
from edge_vp.antispoofing.store import MOST_ATTEMPTS, Grant
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.recognition.result import Result
from tools.benchmarks.common import recordings, table
from tools.benchmarks.playback import Surroundings, blocks, through_codec, through_loudspeaker

EXCERPT = 3 * SAMPLE_RATE // 2
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
Row = tuple[str, int, str]


def row(name: str, refusals: Iterable[bool]) -> Row:
    outcomes = list(refusals)
    return name, len(outcomes), f"{sum(outcomes)} ({np.mean(outcomes):.1%})"


def refused(attempt: HeardAttempt, samples: np.ndarray) -> bool:
    attempt.push(samples)
    return attempt.replayed(Result("someone", 0, "match", end_s=len(samples) / SAMPLE_RATE))


def played(samples: np.ndarray, world: Surroundings) -> np.ndarray:
    return world.heard(through_loudspeaker(through_codec(samples, world.rng), world.rng), world.room(), 15)


def excerpt_start(samples: np.ndarray, rng: np.random.Generator) -> int:
    """Anywhere that is mostly speech."""
    loudness = np.convolve(samples[: len(samples) // 160 * 160].reshape(-1, 160).std(1) ** 0.5, np.ones(150), "valid")
    return 160 * rng.choice(np.flatnonzero(loudness > 0.85 * loudness.max())) + rng.integers(160)


def other_attempts(corpus: Path) -> list[np.ndarray]:
    """A full store. Each sentence stands for several, at speeds too far apart to match."""
    sentences = [fingerprint(read_audio(f)[: 4 * SAMPLE_RATE]) for f in audio_files(corpus / "runs")[::8][:1000]]
    stored = []
    for speed in np.geomspace(0.75, 1.33, MOST_ATTEMPTS // len(sentences)):
        for pairs in sentences:
            times, bins = np.rint(pairs[::2].cumsum() / speed), np.rint((pairs[1::2] + 12.0) * speed - 12)
            stored.append(np.stack([np.diff(times, prepend=0), bins], 1).clip(0, 255).astype(np.uint8).ravel())
    return stored


def replays(guard: ReplayGuard, clips: list[np.ndarray], world: Surroundings) -> Iterator[Row]:
    for name, at_door, recorded_in_room in (
        ("an enrollment recording", False, False),
        ("an attempt heard in a room", True, False),
        ("the same, recorded from another room", True, True),
    ):
        outcomes = []
        for clip in clips:
            guard.record(Grant("a", fingerprint(world.heard(clip, world.room(), 20) if at_door else clip)))
            source = world.heard(clip, world.room(), 30) if recorded_in_room else clip
            outcomes.append(refused(guard.listen(), played(source, world)[excerpt_start(clip, world.rng) :][:EXCERPT]))
            guard.record(Grant("a", np.empty(0, np.uint8)), replaces_latest=True)
        yield row(name, outcomes)


def repeats(guard: ReplayGuard, series: Iterable[list[np.ndarray]]) -> Iterator[bool]:
    """Each take against all those before it."""
    for takes in series:
        for number, take in enumerate(takes):
            if number:
                yield refused(guard.listen(), take[: 2 * SAMPLE_RATE])
            guard.record(Grant("a", fingerprint(take)))


def against_enrollment(guard: ReplayGuard, voices: Path, half: slice) -> Iterator[bool]:
    """Not against each other, because these visits share some words sample for sample."""
    for name, enrolled in list(recordings(voices / "commands" / "enroll").items())[half]:
        guard.record(Grant("a", fingerprint(np.concatenate(enrolled))))
        yield from (refused(guard.listen(), visit) for visit in recordings(voices / "commands" / "visits")[name])


def command_series(speakers: list[Path]) -> Iterator[list[np.ndarray]]:
    for speaker in speakers:
        words = defaultdict(list)
        for file in audio_files(speaker):
            words[file.name.split("-")[0]].append(file)
        if len(repeated := [files for files in words.values() if len(files) > 1]) > 1:
            yield [np.concatenate([read_audio(files[take]) for files in repeated[:2]]) for take in (0, 1)]


def digit_series(digits: Path, half: slice) -> Iterator[list[np.ndarray]]:
    for speaker in sorted({file.stem.split("_")[1] for file in audio_files(digits)})[half]:
        for phrase in ("1234", "56789"):
            yield [np.concatenate([read_audio(digits / f"{d}_{speaker}_{n}.wav") for d in phrase]) for n in range(50)]


def through_verify(guard: ReplayGuard, voices: Path, work: Path, world: Surroundings) -> Iterator[Row]:
    """As the daemon does it, counting only attempts whose voice passes. Through a small loudspeaker none would."""
    build(voices / "clean" / "enroll", work / "home.evp")
    recognizer = Recognizer.load(work / "home.evp")

    def verify(name: str, samples: np.ndarray, *, remember: bool = False) -> bool | None:
        check, attempt, outcome = recognizer.verification(name), guard.listen(), None
        for block in blocks(np.pad(samples, (0, 2 * SAMPLE_RATE))):
            attempt.push(block)
            if outcome is None and (result := check.push(block)) and result.speaker:
                if outcome := attempt.replayed(result):
                    break
                if remember:
                    attempt.remember(name)
        return outcome

    visits = [(name, clip) for name, own in recordings(voices / "clean" / "visits").items() for clip in own]
    first = [(name, clip, verify(name, clip, remember=True)) for name, clip in visits]
    yield row("first visits", (outcome for *_, outcome in first if outcome is not None))
    granted = [
        (name, clip, world.heard(through_codec(clip, world.rng), world.room(), 30))
        for name, clip, outcome in first
        if outcome is False
    ]
    cut = [verify(name, again[excerpt_start(clip, world.rng) :][:EXCERPT]) for name, clip, again in granted]
    whole = [verify(name, again) for name, _, again in granted]
    yield row("those played back, whole", (outcome for outcome in whole if outcome is not None))
    yield row("those played back, 1.5 s", (outcome for outcome in cut if outcome is not None))


def decision_ms(guard: ReplayGuard, clips: list[np.ndarray]) -> float:
    started = time.process_time()
    for clip in clips:
        refused(guard.listen(), clip[:EXCERPT])
    return 1000 * (time.process_time() - started) / len(clips)


@click.command()
@click.argument("corpus", type=FOLDER)
@click.argument("voices", type=FOLDER)
@click.argument("digits", type=FOLDER)
@click.option("--tuning", is_flag=True, help="Use the half of the speakers and rooms that chose the constants.")
def main(corpus: Path, voices: Path, digits: Path, tuning: bool) -> None:
    """DIGITS is the recordings folder of the Free Spoken Digit Dataset."""
    half = slice(not tuning, None, 2)
    world = Surroundings(corpus, half)
    speakers = {kind: sorted((corpus / "speech").glob(f"{kind}-*"))[half] for kind in ("libri", "ocean", "commands")}
    files = [f for s in speakers["libri"] for f in audio_files(s)[:3]] + [audio_files(s)[0] for s in speakers["ocean"]]
    clips = [clip[: 4 * SAMPLE_RATE] for clip in map(read_audio, files) if len(clip) > 2 * SAMPLE_RATE]
    with tempfile.TemporaryDirectory() as work:
        guard = ReplayGuard(Path(work, "heard"))
        guard.enroll({"a": other_attempts(corpus)})
        click.echo(f"A decision costs {decision_ms(guard, clips):.1f} ms of CPU with a full store.\n")
        header = ("", "attempts", "refused")
        click.echo(table("Replays", header, replays(guard, clips, world)))
        dry = list(digit_series(digits, slice(3) if tuning else slice(3, None)))
        in_rooms = [[world.heard(take, room, 25) for take in takes] for takes in dry for room in [world.room()]]
        honest = {
            "Speech Commands": command_series(speakers["commands"]),
            "digits, 50 times, in a room": in_rooms,
        }
        rows = [row(name, repeats(guard, series)) for name, series in honest.items()]
        click.echo(table("Honest", header, [*rows, row("Arabic commands", against_enrollment(guard, voices, half))]))
        for name in ("dry", "verify"):  # each in a store of its own, as their audio has been heard above
            guard = ReplayGuard(Path(work, name))
            guard.enroll({"a": ()})
            if name == "dry":
                click.echo(table("Honest", header, [row("digits, 50 times, close up", repeats(guard, dry))]))
            elif not tuning:
                click.echo(table("Through verify", header, through_verify(guard, voices, Path(work), world)))


if __name__ == "__main__":
    main()
