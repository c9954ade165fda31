"""Opening the audio sources that a configuration names."""

from collections.abc import Generator

from edge_vp.audio.live import Block, LiveAudio
from edge_vp.audio.microphone import Microphone
from edge_vp.audio.satellites import borrow_commands
from edge_vp.audio.stream import NetworkStream, with_password
from edge_vp.config.loader import read_password
from edge_vp.config.settings import AudioSettings, Config
from edge_vp.errors import AudioError, ConfigError

_FREE_IT = "if the edge-vp service holds it, run `sudo systemctl stop edge-vp` and start it again afterwards"


def open_source(settings: AudioSettings) -> LiveAudio:
    if not settings.url:
        return Microphone(settings)
    url = with_password(settings.url, read_password(settings.password_file)) if settings.password_file else settings.url
    return NetworkStream(url, settings.channel, settings.ca_file)


def source_names(config: Config | None) -> list[str]:
    return [*config.sources, *([config.wyoming.name] if config.wyoming else [])] if config else []


def is_satellite(config: Config | None, name: str | None) -> bool:
    """Whether `listen` would hear voice satellites, whose speaker must say the wake word before each sentence."""
    return bool(config and config.wyoming and (name or source_names(config)[0]) == config.wyoming.name)


def listen(config: Config | None, name: str | None = None, device: str | None = None) -> Generator[Block, None, None]:
    """Blocks from the source of that name, for a command. It raises AudioError rather than end or leave a gap.

    Without a name it is the first source. `device` puts that microphone in the source's place.
    """
    names = source_names(config)
    if name is not None and name not in names:
        raise ConfigError(f"no source is called {name!r}; the configuration has {', '.join(names) or 'none'}")
    if config and not device and is_satellite(config, name):
        yield from borrow_commands(config.state_file("satellites"))
        return
    settings = config.sources.get(name or names[0], AudioSettings()) if config else AudioSettings()
    with open_source(settings.with_device(device) if device else settings) as source:
        try:
            yield from source.blocks()
        except AudioError as error:
            if source.format or not isinstance(source, Microphone):
                raise
            raise AudioError(f"{error}; {_FREE_IT}") from error
