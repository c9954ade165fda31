"""Checking a device, with a fix for whatever is wrong."""
