"""What the capture process needs from ALSA and cannot get through PortAudio."""

import ctypes
import json
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

ALIAS = "edge-vp"
# PortAudio lists none of these, and a card only as "hw:1,0".
_HIDDEN = re.compile(r"(dsnoop|plughw)(:.+)?|(plug|sysdefault|default):.+|hw:\D.*")
_CAPTURE, _NONBLOCK, _NO_AUTO_RESAMPLE, _NO_AUTO_CHANNELS = 1, 1, 0x10000, 0x20000


class NativeFormat(NamedTuple):
    rates: list[int]
    channels: int


def expose(name: str) -> bool:
    """If PortAudio would hide this device, define ALIAS for it in this process. Call before PortAudio starts."""
    if not _HIDDEN.fullmatch(name):
        return False
    alsa = ctypes.CDLL("libasound.so.2")
    alsa.snd_config_topdir.restype = ctypes.c_char_p
    files = os.environ.get("ALSA_CONFIG_PATH") or f"{alsa.snd_config_topdir().decode()}/alsa.conf"
    definition = os.memfd_create("asound.conf")
    os.write(definition, f"pcm.{ALIAS} {{ type empty; slave.pcm {json.dumps(name, ensure_ascii=False)} }}".encode())
    os.environ["ALSA_CONFIG_PATH"] = f"{files}:/proc/self/fd/{definition}"
    return True


def native_format(name: str, rates: Iterable[int]) -> NativeFormat | None:
    """What a plugin delivers without converting. ALSA's own resampler aliases, and its downmix averages."""
    alsa, pcm, parameters = ctypes.CDLL("libasound.so.2"), ctypes.c_void_p(), ctypes.c_void_p()
    mode = _NONBLOCK | _NO_AUTO_RESAMPLE | _NO_AUTO_CHANNELS
    if alsa.snd_pcm_open(ctypes.byref(pcm), name.encode(), _CAPTURE, mode) < 0:
        return None
    alsa.snd_pcm_hw_params_malloc(ctypes.byref(parameters))
    try:
        if alsa.snd_pcm_hw_params_any(pcm, parameters) < 0:
            return None
        channels = ctypes.c_uint()
        alsa.snd_pcm_hw_params_get_channels_max(parameters, ctypes.byref(channels))
        native = [rate for rate in rates if alsa.snd_pcm_hw_params_test_rate(pcm, parameters, rate, 0) == 0]
        return NativeFormat(native, channels.value)
    finally:
        alsa.snd_pcm_hw_params_free(parameters)
        alsa.snd_pcm_close(pcm)
