"""Settings, shared by the daemon and the commands."""
