"""Streaming features that are the same for any block size."""
