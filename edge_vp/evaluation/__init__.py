"""Measuring a bundle on labelled recordings."""
