"""Starting although Numba's cache of compiled kernels is read-only."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from edge_vp.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parents[1]


def ensure_writable_cache() -> None:
    """Call before Numba is imported. It refuses a read-only cache, so a temporary copy stands in for one."""
    folder = _cache_folder()
    if _writable(folder):
        return
    try:
        copy = tempfile.mkdtemp(prefix="edge-vp-kernels-")
    except OSError as error:
        raise ConfigError("no folder for compiled kernels is writable; point NUMBA_CACHE_DIR at one") from error
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for cached in _cached_files(folder):
        target = copy / cached.relative_to(folder)
        with suppress(OSError):  # what cannot be copied is compiled again
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(cached, target)
    os.environ["NUMBA_CACHE_DIR"] = copy


def _cache_folder() -> Path:
    """Where Numba keeps this package's kernels."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    if os.access(_PACKAGE, os.W_OK):
        return _PACKAGE
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "numba"  # noqa: PTH111


def _cached_files(folder: Path) -> list[Path]:
    return list(folder.rglob("*.nb[ic]")) if os.access(folder, os.R_OK) else []


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
