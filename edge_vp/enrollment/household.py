"""A bundle file and the folder of recordings from which it can be rebuilt."""

import glob
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from edge_vp.bundle.format import MAGIC, turn_to_write, write
from edge_vp.bundle.loading import read_bundle
from edge_vp.bundle.schema import Bundle
from edge_vp.enrollment.advice import some_of
from edge_vp.enrollment.paths import Paths
from edge_vp.enrollment.store import TEMPORARY, VoiceStore
from edge_vp.enrollment.voices import digest
from edge_vp.errors import EnrollmentError
from edge_vp.training.household import assemble

_WITHOUT = ".without-"
_ABANDONED_S = 60


class Household:
    def __init__(self, bundle: Path, voices: Path) -> None:
        self.bundle, self.voices = bundle, VoiceStore(voices)

    @classmethod
    def at(cls, paths: Paths) -> Self:
        return cls(paths.bundle_file, paths.voices_folder)

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.bundle) or self.withdrawn is not None

    @property
    def withdrawn(self) -> Path | None:
        """Where the bundle waits, if a removal could not be written."""
        real = self.bundle.resolve()
        return None if real.exists() else next(self._withdrawn_files(), None)

    def load(self) -> Bundle:
        if not (waiting := self.withdrawn):
            return read_bundle(self.bundle)[0]
        old = read_bundle(waiting)[0]
        people = [person for person in old.people if _mark(person.name) not in waiting.name]
        return replace(assemble(old.background, people, old.rates, old.strangers), sources=old.sources)

    def save(self, bundle: Bundle) -> None:
        is_new, waiting = not self.exists, self.withdrawn
        write(waiting or self.bundle, bundle)
        if waiting:
            waiting.rename(self.bundle.resolve())
        if is_new and os.geteuid() == 0:  # under sudo, the service whose folder this is must be able to read it
            folder = self.bundle.resolve().parent.stat()
            os.chown(self.bundle, folder.st_uid, folder.st_gid)

    def withdraw(self, name: str) -> None:
        """Take the bundle out of service by renaming it, which needs no free space. `load` then omits that name."""
        if not self.is_withdrawn_for(name):
            current = self.withdrawn or self.bundle.resolve()
            current.rename(current.with_name(current.name + _mark(name)))

    def is_withdrawn_for(self, name: str) -> bool:
        return (waiting := self.withdrawn) is not None and _mark(name) in waiting.name

    def inode(self) -> int | None:
        """Changes with every save."""
        return self.bundle.stat().st_ino if self.bundle.exists() else None

    def unenrolled(self, bundle: Bundle) -> list[str]:
        """A warning if a build would let in someone who is not in the bundle."""
        try:
            names = sorted(self.voices.folders().keys() - {person.name for person in bundle.people})
        except EnrollmentError as error:
            return [str(error)]
        note = f"{self.voices.root} also holds {some_of(names)}, whom a build would enroll; remove any who have left"
        return [note] if names else []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other changes, and clear away what a killed one left."""
        try:
            with turn_to_write(self.bundle):
                self._clean_up()
                yield
        except OSError as error:
            where = error.filename or self.voices.root
            raise EnrollmentError(
                f"{where}: {error.strerror}; check the path, its permissions and free space"
            ) from error

    def _withdrawn_files(self) -> Iterator[Path]:
        real = self.bundle.resolve()
        return real.parent.glob(f"{glob.escape(real.name)}{_WITHOUT}*")

    def _clean_up(self) -> None:
        self.voices.clean_up()
        if self.bundle.exists():  # another bundle was put in its place, and no copy of a removed person may stay
            for file in self._withdrawn_files():
                file.unlink()
        for file in self.bundle.resolve().parent.glob(TEMPORARY):
            # The daemon writes its state in the same way, perhaps here and now, but never a bundle.
            with suppress(OSError), file.open("rb") as content:
                if content.read(len(MAGIC)) == MAGIC or time.time() - file.stat().st_ctime > _ABANDONED_S:
                    file.unlink()


def _mark(name: str) -> str:
    return _WITHOUT + digest(name).hex()[:8]
