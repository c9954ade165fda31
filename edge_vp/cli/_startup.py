"""Starting lean, for the commands that only recognise."""

import sys
from importlib import import_module

_BLAS = "scipy.linalg.cython_blas"


def load_numba_without_blas() -> None:
    """Numba would import SciPy's linear algebra, 25 MB, just to see that it is there. No kernel uses it."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]
