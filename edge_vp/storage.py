"""Writing files that survive a power cut."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, *parts: bytes) -> None:
    """Replace a file in one step, readable by its owner alone. On failure the old file stays whole."""
    path = path.resolve()
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".edge-vp-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            # When root replaces the service's file, the service must still be able to read it.
            with suppress(FileNotFoundError, PermissionError):
                old = path.stat()
                os.fchown(descriptor, old.st_uid, old.st_gid)
            file.writelines(parts)
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
