"""Adding and removing a person without retraining the others."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.bundle.schema import Bundle, Person
from edge_vp.enrollment.doubts import check_name, check_one_voice, check_recording
from edge_vp.enrollment.home import Home
from edge_vp.enrollment.recordings import Recordings, fingerprint
from edge_vp.errors import EnrollmentError
from edge_vp.parallel import Progress, silently
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.recognition.scorer import Scorer
from edge_vp.training.builder import warnings
from edge_vp.training.checks import similarities
from edge_vp.training.household import assemble
from edge_vp.training.speaker import enroll
from edge_vp.training.voices import MOST_MINUTES

_SPEECH_TOLERANCE_S = 0.5
"""Another machine or decoder can find a few frames more or fewer in the same files."""

Change = Literal["enrolled", "extended", "replaced"]


class Enrolled(NamedTuple):
    name: str
    change: Change
    speech_s: float
    new_recordings: int
    earlier_recordings: int
    folder: Path
    retired_to: Path | None
    people: int
    warnings: list[str]


class Removed(NamedTuple):
    name: str
    was_enrolled: bool
    recordings: Literal["moved", "deleted", "not_found"]
    folder: Path
    """Where the recordings went, where they were deleted, or where they were looked for."""
    people: int
    warnings: list[str]


def earlier_recordings(home: Home, bundle: Bundle, name: str) -> tuple[list[np.ndarray], list[str]]:
    """A person is enrolled afresh from all of their audio, so none of it may be missing. Also returns warnings."""
    stored, front_end = Recordings(home, name), bundle.background.front_end
    earlier = stored.read()
    found_s = sum(int(front_end.frames(samples).speech.sum()) for samples in earlier) * front_end.hop_s
    enrolled_s = next((person.speech_s for person in bundle.people if person.name == name), 0.0)
    mismatch = f"{name} was enrolled from {enrolled_s:.1f} s of speech, but {stored.folder} holds {found_s:.1f} s"
    if found_s < enrolled_s - _SPEECH_TOLERANCE_S:
        raise EnrollmentError(f"{mismatch}; give the right folder as --voices, or start afresh with --replace")
    if found_s > enrolled_s + _SPEECH_TOLERANCE_S:
        finding = mismatch if enrolled_s else f"{stored.folder} already held {found_s:.1f} s of speech"
        return earlier, [f"{finding}; what is in that folder now counts as {name}, so check that all of it is theirs"]
    return earlier, []


def add_person(
    home: Home,
    name: str,
    offered: Mapping[str, np.ndarray],
    *,
    replace: bool = False,
    force: bool = False,
    progress: Progress = silently,
) -> Enrolled:
    """`offered` holds recordings by what messages call them. Bundle and folder change together, or neither does."""
    with home.changing():
        home.check_voices_writable()
        old = home.load_or_start()
        recognizer = Recognizer(old)
        scorer, stored = recognizer.scorer, Recordings(home, name)
        earlier, notes = ([], []) if replace else earlier_recordings(home, old, name)
        new = _unseen(offered, earlier)
        recordings = [*earlier, *new.values()]
        if sum(map(len, recordings)) > 60 * MOST_MINUTES * SAMPLE_RATE:
            raise EnrollmentError(f"{name} would pass the limit of {MOST_MINUTES} minutes; add less, or use --replace")
        extending = name in recognizer.names and not replace
        if not force:
            check_name(name, recognizer.names)
            if extending:
                for label, samples in new.items():
                    check_recording(recognizer, name, label, samples)
        member = enroll(old.background, scorer.embedder, name, recordings)
        # Old and new were compared above, in a way that does not take another room for another voice.
        if not force and (unchecked := list(new.values()) if extending else recordings):
            check_one_voice(scorer, name, unchecked)
        bundle = assemble(old.background, [*_others(old, name), member], old.rates, old.strangers)
        notes += warnings(Scorer(bundle, scorer.network), [member]) + home.unenrolled(bundle)
        # Recordings first: after a power cut, the folder never holds less than the bundle.
        with ExitStack() as undo:
            retired_to = stored.retire(undo) if replace else None
            stored.add(list(new.values()), undo)
            before = home.inode()
            try:
                home.save(bundle)
            finally:
                if home.inode() != before:  # Ctrl-C can also come just after the file was replaced
                    undo.pop_all()
    change: Change = "extended" if extending else "replaced" if name in recognizer.names else "enrolled"
    speech_s, people = member.speech_s, len(bundle.people)
    return Enrolled(name, change, speech_s, len(new), len(earlier), stored.folder, retired_to, people, notes)


def remove_person(home: Home, name: str, *, delete: bool = False, progress: Progress = silently) -> Removed:
    """Running it again finishes a removal that was cut short."""
    with home.changing():
        bundle = home.load()
        scorer, notes = Scorer(bundle), []
        was_enrolled = name in scorer.names
        # The bundle first, so that no trouble with the recordings can keep the door open.
        if was_enrolled:
            notes = [
                f"{name} sounds like {alike.other} and may still pass as them; "
                f"if they are one person, remove {alike.other} too"
                for alike in similarities(scorer)
                if alike.name == name and alike.confusable
            ]
            bundle = assemble(bundle.background, _others(bundle, name), bundle.rates, bundle.strangers)
            home.save(bundle)
        try:
            stored = Recordings(home, name)
            moved_to = stored.retire(ExitStack())
            deleting = delete and stored.retired.exists()
            if deleting:
                notes += [f"{path} was only linked to, and is not deleted" for path in stored.delete_retired()]
        except (OSError, EnrollmentError) as error:
            raise EnrollmentError(
                f"{name} is not in {home.bundle} now, but a build could bring them back from their recordings "
                f"({error}); fix that and run this again"
            ) from error
    people = len(bundle.people)
    if deleting:
        return Removed(name, was_enrolled, "deleted", stored.folder, people, notes)
    if moved_to:
        return Removed(name, was_enrolled, "moved", moved_to, people, notes)
    if not was_enrolled:
        close = difflib.get_close_matches(name, scorer.names, 1, 0.5)
        remedy = f"did you mean {close[0]}?" if close else "`edge-vp inspect` lists the names"
        raise EnrollmentError(f"{name} is not enrolled in {home.bundle}; {remedy}")
    notes.append(f"{home.voices} holds no recordings of {name}; a build from a folder that does would bring them back")
    return Removed(name, was_enrolled, "not_found", stored.folder, people, notes)


def _unseen(offered: Mapping[str, np.ndarray], earlier: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The same recording twice would count as twice the evidence."""
    seen, new = set(map(fingerprint, earlier)), {}
    for label, samples in offered.items():
        if (digest := fingerprint(samples)) not in seen:
            seen.add(digest)
            new[label] = samples
    return new


def _others(bundle: Bundle, name: str) -> list[Person]:
    return [person for person in bundle.people if person.name != name]
