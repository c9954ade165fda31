"""Tell who is speaking."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edge_vp.errors import EdgeVpError

if TYPE_CHECKING:
    from edge_vp.diarization.meeting import Meeting
    from edge_vp.diarization.motion import Camera
    from edge_vp.diarization.pipeline import diarize
    from edge_vp.enrollment.building import build
    from edge_vp.recognition.recognizer import Recognizer
    from edge_vp.recognition.result import Result

__all__ = ["Camera", "EdgeVpError", "Meeting", "Recognizer", "Result", "build", "diarize"]

# Imported on first use, so that `edge-vp --help` does not wait for Numba.
_HOMES = {
    "Camera": "diarization.motion",
    "Meeting": "diarization.meeting",
    "build": "enrollment.building",
    "diarize": "diarization.pipeline",
    "Recognizer": "recognition.recognizer",
    "Result": "recognition.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edge_vp' has no attribute {name!r}")
    return getattr(import_module(f"edge_vp.{_HOMES[name]}"), name)
