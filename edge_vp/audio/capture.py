"""The capture process: reads one device through PyAudio and writes it to standard output.

It is a process of its own because PortAudio freezes its device list, hangs when a stalled stream is closed and can
abort. Killing the process cures all three, and capture never waits for the recogniser's interpreter lock.

With no argument it prints the input devices as JSON. Given settings as JSON, it prints one line, the chosen format or
an error, and then blocks: each is two monotonic times as doubles, when its last sample was spoken and when the driver
delivered it, and the interleaved samples. An ORDER on standard input is a count of blocks: until that many have been
captured, they may be held back, which saves most of the cost of capture.
"""

import ctypes
import itertools
import json
import os
import select
import struct
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

BLOCK_S = 0.032
EXIT_OVERFLOW, EXIT_LOST = 10, 11
ORDER = struct.Struct("q")
RATES = (16000, 48000, 44100, 32000, 96000, 22050, 8000)
# ALSA plugins accept any channel count and claim dozens; a count up to this one is the hardware's own.
_MAX_HARDWARE_CHANNELS = 16
_DRIVER_BLOCKS = 32
# A sound card's clock is never this much slower than the system's.
_SLOWEST_CLOCK = 1.02

Device = dict[str, Any]


def choose_device(devices: list[Device], wanted: str) -> Device:
    """The device with that name, or else the only one whose name contains it."""
    matches = [device for device in devices if device["name"] == wanted] or [
        device for device in devices if wanted.casefold() in device["name"].casefold()
    ]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device["name"]) for device in matches or devices) or "none"
    if matches:
        raise LookupError(f"several microphones match {wanted!r} ({names}); make audio.device longer")
    raise LookupError(
        f"no free microphone matches {wanted!r} (found: {names}); "
        "plug it in, stop the program that holds it, or change audio.device"
    )


def choose_format(device: Device, settings: dict[str, Any], accepts: Callable[[int, int], bool]) -> tuple[int, int]:
    """The rate and channel count to open. `accepts(rate, channels)` asks the device."""
    offered, channel = device["maxInputChannels"], settings["channel"] or 1
    channels = settings["channels"] or (offered if offered <= _MAX_HARDWARE_CHANNELS else channel)
    if max(channel, channels) > offered:
        raise LookupError(f"{device['name']!r} has {offered} channels; lower audio.channel or audio.channels")
    for rate in [settings["rate"]] if settings["rate"] else [*RATES, int(device["defaultSampleRate"])]:
        if accepts(rate, channels):
            return rate, channels
    raise LookupError(f"{device['name']!r} is busy or refuses the format; free it, or change audio.rate")


def _accepts(audio: Any, device: Device, sample_format: int, rate: int, channels: int) -> bool:
    try:
        return bool(audio.is_format_supported(rate, device["index"], channels, sample_format))
    except ValueError:
        return False


class _DeviceInfo(ctypes.Structure):
    """The start of PortAudio's PaDeviceInfo."""

    _fields_ = (
        ("version", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("host_api", ctypes.c_int),
        ("input_channels", ctypes.c_int),
        ("output_channels", ctypes.c_int),
        ("low_input_latency_s", ctypes.c_double),
    )


def _deepen_driver_buffer(extension: str, device: Device) -> None:
    """Let the driver hold a second, still delivered a block at a time.

    PyAudio always asks for the device's lowest latency, which leaves two blocks: any pause of 64 ms would overflow.
    """
    portaudio = ctypes.CDLL(extension)
    portaudio.Pa_GetDeviceInfo.restype = ctypes.POINTER(_DeviceInfo)
    portaudio.Pa_GetDeviceInfo(device["index"]).contents.low_input_latency_s = (_DRIVER_BLOCKS - 1) * BLOCK_S
    portaudio.PaAlsa_SetNumPeriods(_DRIVER_BLOCKS)


def _exit_with_parent() -> None:
    hang_up = select.poll()
    hang_up.register(sys.stdin, select.POLLHUP)
    hang_up.poll()
    os._exit(0)


def _latest_order(standing: int, wait_s: float = 0) -> int:
    orders = os.read(sys.stdin.fileno(), 512 * ORDER.size) if select.select([sys.stdin], [], [], wait_s)[0] else b""
    return int(ORDER.unpack(orders[-ORDER.size :])[0]) if orders else standing


def _relay(stream: Any, frames: int, block_s: float) -> None:
    longest_doze = int(stream.get_input_latency() / 2 / block_s)
    spoken_until, held, hold_until = float("inf"), bytearray(), 0
    for count in itertools.count(1):
        asked_at = time.monotonic()
        samples = stream.read(frames)
        now = time.monotonic()
        # Audio that arrives late was not spoken late: it follows straight on from the block before.
        spoken_until = min(now, spoken_until + block_s * _SLOWEST_CLOCK)
        held += struct.pack("dd", spoken_until, now) + samples
        hold_until = _latest_order(hold_until)
        caught_up = now - asked_at > block_s / 2 and now - spoken_until < block_s
        if count >= hold_until:
            sys.stdout.buffer.write(held)
            sys.stdout.buffer.flush()
            held.clear()
        elif caught_up and (blocks := min(hold_until - count, longest_doze)) > 1:
            # Ends just after a block does, so that the last read has to wait, and shows that it has caught up.
            hold_until = _latest_order(hold_until, (blocks - 0.75) * block_s)


def _say(message: object) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    import pyaudio

    threading.Thread(target=_exit_with_parent, daemon=True).start()
    audio = pyaudio.PyAudio()
    devices = [audio.get_device_info_by_index(index) for index in range(audio.get_device_count())]
    devices = [device for device in devices if device["maxInputChannels"]]
    if len(sys.argv) == 1:
        rates = [[rate for rate in RATES if _accepts(audio, device, pyaudio.paInt16, rate, 1)] for device in devices]
        _say([[one["name"], sorted(its), one["maxInputChannels"]] for one, its in zip(devices, rates, strict=True)])
        return

    settings = json.loads(sys.argv[1])
    sample_format = pyaudio.paInt16 if settings["sample_bits"] == 16 else pyaudio.paInt32
    try:
        device = choose_device(devices, settings["device"])
        rate, channels = choose_format(device, settings, partial(_accepts, audio, device, sample_format))
        frames = round(rate * BLOCK_S)
        _deepen_driver_buffer(pyaudio._portaudio.__file__, device)
        stream = audio.open(
            rate, channels, sample_format, input=True, input_device_index=device["index"], frames_per_buffer=frames
        )
    except LookupError as error:
        _say({"error": str(error)})
        return
    except OSError as error:
        _say({"error": f"{device['name']!r} cannot be opened ({error.strerror}); stop the program that holds it"})
        return
    buffer_s = stream.get_input_latency()
    _say({"device": device["name"], "rate": rate, "channels": channels, "frames": frames, "buffer_s": buffer_s})
    try:
        _relay(stream, frames, frames / rate)
    except OSError as error:
        os._exit(EXIT_OVERFLOW if error.errno == pyaudio.paInputOverflowed else EXIT_LOST)


if __name__ == "__main__":
    main()
