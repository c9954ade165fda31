"""The errors that edge-vp raises on purpose. Each message is one line that names the thing and the remedy."""


class EdgeVpError(Exception):
    """Root of every error that a user can act on."""


class AudioError(EdgeVpError):
    """Audio that cannot be read or used."""


class BundleError(EdgeVpError):
    """A bundle that cannot be read, written or run here."""


class EnrollmentError(EdgeVpError):
    """Voices from which no model can be built."""


class ConfigError(EdgeVpError):
    """A setting that is wrong, or that this device cannot honour."""
