"""Synthetic clips, and a scene made of them that stands in for a microphone."""

from pathlib import Path

CLIPS = Path(__file__).parent
