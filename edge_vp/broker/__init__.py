"""Connecting to an MQTT broker and signing, shared by the daemon and `doctor`."""
