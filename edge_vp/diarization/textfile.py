"""The text files that users bring: references and transcripts."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from edge_vp.errors import EdgeVpError

T = TypeVar("T")


def parse_file(path: Path, parse: Callable[[str], T], max_bytes: int) -> T:
    """Every error names the file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
        if len(text) > max_bytes:
            raise EdgeVpError(f"larger than the limit of {max_bytes >> 20} MiB; keep this recording's lines only")
        return parse(text)
    except OSError as error:
        raise EdgeVpError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except UnicodeDecodeError as error:
        raise EdgeVpError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except EdgeVpError as error:
        raise EdgeVpError(f"{path}: {error}") from error
