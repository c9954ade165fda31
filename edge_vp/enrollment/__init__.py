"""Changing one person in a bundle, and keeping the voices folder in step with it."""
