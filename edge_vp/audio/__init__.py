"""Blocks of 16 kHz mono samples, from files or a microphone."""

SAMPLE_RATE = 16000
