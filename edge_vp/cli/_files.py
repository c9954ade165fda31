"""Writing the files that a command was asked for."""

import os
from pathlib import Path

from edge_vp.errors import EdgeVpError

_PICTURES = (".png", ".svg", ".pdf")


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in _PICTURES:
        raise EdgeVpError(f"{path}: not the name of a picture; end it with one of {', '.join(_PICTURES)}")
    return path.suffix[1:].lower()


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        real = os.path.realpath(path)
        if real in taken:
            raise EdgeVpError(f"{path}: is given twice, and writing it would lose the other file; choose another name")
        special = os.access(real, os.F_OK) and not Path(real).is_file()
        if special or not os.access(f"{Path(real).parent}/", os.W_OK):
            raise EdgeVpError(f"{path}: cannot be written; give a file name in a writable folder")
        taken.add(real)


def write_output(path: Path, content: bytes) -> None:
    from edge_vp.storage import write_atomically

    try:
        write_atomically(path, content)
    except OSError as error:
        raise EdgeVpError(f"{path}: cannot be written ({error.strerror}); choose a writable folder") from error
