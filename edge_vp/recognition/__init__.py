"""Deciding who spoke."""
