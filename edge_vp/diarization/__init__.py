"""Who spoke when in a recorded meeting."""

FRAME_S = 0.01
"""Every track in this package has one value for each frame of this length, counted from the start of the audio."""
NOBODY = -1
"""The label of a frame without speech."""
METHODS = ("default", "motion", "linear", "improved-linear")
