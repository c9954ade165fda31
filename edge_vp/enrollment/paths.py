"""Finding the configuration, the bundle and the voices folder from what the owner gave."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge_vp.config.loader import load_config
from edge_vp.config.settings import Config
from edge_vp.errors import ConfigError

LOCAL_CONFIG, SERVICE_CONFIG = Path("config.yaml"), Path("/etc/edge-vp/config.yaml")
DEFAULT_BUNDLE = Path("home.evp")


@dataclass
class Paths:
    """The configuration is read only if something is needed from it."""

    given_config: Path | None = None
    bundle: Path | None = None
    voices: Path | None = None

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
    def bundle_file(self) -> Path:
        return self.bundle or (self.config.bundle if self.config else DEFAULT_BUNDLE)

    @property
    def voices_folder(self) -> Path:
        return self.voices or usual_voices(self.bundle_file)


def usual_voices(bundle: Path) -> Path:
    return bundle.parent / "voices"
