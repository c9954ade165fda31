"""Answering a lock."""
