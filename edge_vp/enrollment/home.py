"""A bundle and the folder of recordings from which it can be rebuilt."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edge_vp.bundle.format import turn_to_write, write
from edge_vp.bundle.loading import read_bundle
from edge_vp.bundle.schema import Bundle, Rates
from edge_vp.enrollment.advice import some_of
from edge_vp.errors import EnrollmentError
from edge_vp.training.background import shipped_background
from edge_vp.training.household import assemble
from edge_vp.training.voices import person_folders


class Home(NamedTuple):
    bundle: Path
    voices: Path

    def load(self) -> Bundle:
        return read_bundle(self.bundle)[0]

    def load_or_start(self) -> Bundle:
        return self.load() if os.path.lexists(self.bundle) else assemble(shipped_background("default"), (), Rates())

    def save(self, bundle: Bundle) -> None:
        is_new = not self.bundle.exists()
        write(self.bundle, bundle)
        if is_new and os.geteuid() == 0:  # under sudo, the service whose folder this is must be able to read it
            folder = self.bundle.resolve().parent.stat()
            os.chown(self.bundle, folder.st_uid, folder.st_gid)

    def inode(self) -> int | None:
        """Changes with every save."""
        return self.bundle.stat().st_ino if self.bundle.exists() else None

    def folders(self) -> dict[str, Path]:
        return person_folders(self.voices) if os.path.lexists(self.voices) else {}

    def unenrolled(self, bundle: Bundle) -> list[str]:
        """A warning if a build would let in someone who is not in the bundle."""
        try:
            names = sorted(self.folders().keys() - {person.name for person in bundle.people})
        except EnrollmentError as error:
            return [str(error)]
        note = f"{self.voices} also holds {some_of(names)}, whom a build would enroll; remove any who have left"
        return [note] if names else []

    def check_voices_writable(self) -> None:
        nearest = next(folder for folder in (self.voices, *self.voices.absolute().parents) if os.path.lexists(folder))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise EnrollmentError(f"{self.voices}: recordings cannot be stored there; give a writable --voices folder")

    @contextmanager
    def changing(self) -> Iterator[None]:
        try:
            with turn_to_write(self.bundle):
                yield
        except OSError as error:
            raise EnrollmentError(
                f"{error.filename or self.voices}: {error.strerror}; check the path, its permissions and free space"
            ) from error
