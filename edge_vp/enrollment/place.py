"""Finding the configuration, the bundle, the voices folder and the microphone from what the owner gave."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from edge_vp.config.loader import load_config
from edge_vp.config.settings import AudioSettings, Config
from edge_vp.enrollment.home import Home
from edge_vp.errors import ConfigError

LOCAL_CONFIG, SERVICE_CONFIG = Path("config.yaml"), Path("/etc/edge-vp/config.yaml")
DEFAULT_BUNDLE = Path("home.evp")


@dataclass
class Place:
    """The configuration is read only if something is needed from it."""

    given_config: Path | None = None
    bundle: Path | None = None
    voices: Path | None = None
    device: str | None = None

    @property
    def config_file(self) -> Path | None:
        if self.given_config:
            return self.given_config
        # The service's file is known by its folder, which other users can see but not enter.
        signs = {LOCAL_CONFIG: LOCAL_CONFIG, SERVICE_CONFIG: SERVICE_CONFIG.parent}
        found = [file for file, sign in signs.items() if os.path.lexists(sign)]
        # A guess could remove someone from a copy, and leave them in the bundle that opens the door.
        if len(set(map(os.path.realpath, found))) > 1:
            raise ConfigError(f"there is both {LOCAL_CONFIG} here and {SERVICE_CONFIG}; choose one with -c")
        return next(iter(found), None)

    @cached_property
    def config(self) -> Config | None:
        return load_config(file) if (file := self.config_file) else None

    @property
    def home(self) -> Home:
        bundle = self.bundle or (self.config.bundle if self.config else DEFAULT_BUNDLE)
        return Home(bundle, self.voices or bundle.parent / "voices")

    @property
    def microphone(self) -> AudioSettings:
        settings = self.config.audio if self.config else AudioSettings()
        return replace(settings, device=self.device or settings.device)
