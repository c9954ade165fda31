"""Where the daemon's audio comes from."""
