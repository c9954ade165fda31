"""Changing a household: its bundle, and the recordings from which that is made."""
