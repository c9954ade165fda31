import signal
import time

import numpy as np
import pytest

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.capture import choose_device, choose_format
from edge_vp.audio.microphone import Microphone, MicrophoneSettings, list_devices
from edge_vp.errors import AudioError
from tests.support.alsa import PulseMicrophone, fifo_device
from tests.support.waiting import wait_until

AUTOMATIC = {"rate": None, "channels": None, "channel": None}


@pytest.fixture
def device(tmp_path, monkeypatch):
    """Defines `testmic`, which plays the samples given."""
    monkeypatch.setenv("HOME", str(tmp_path))

    def define(samples: np.ndarray) -> None:
        samples.tofile(tmp_path / "in.raw")
        (tmp_path / ".asoundrc").write_text(fifo_device("testmic", tmp_path / "in.raw"))

    return define


@pytest.fixture
def pulse(tmp_path, monkeypatch):
    with PulseMicrophone(tmp_path) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def record(**settings) -> np.ndarray:
    """The first second."""
    heard = np.empty(0, np.float32)
    with Microphone(MicrophoneSettings(**{"device": "TEST"} | settings)) as microphone:
        blocks = (block.samples for block in microphone.blocks())
        while len(heard) < SAMPLE_RATE:
            heard = np.concatenate([heard, next(blocks)])
    return heard[:SAMPLE_RATE]


def tones(frequencies: list[int], rate: int, bits: int = 16) -> np.ndarray:
    return (np.sin(2 * np.pi * np.outer(np.arange(3 * rate) / rate, frequencies)) * 2 ** (bits - 2)).astype(
        f"i{bits // 8}"
    )


def pitch(samples: np.ndarray) -> float:
    return np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)


def test_samples_arrive_bit_for_bit(device):
    samples = np.random.default_rng(0).integers(-32768, 32767, (40_000, 1), np.int16)
    device(samples)
    heard = record()
    assert np.array_equal(heard * 32768, samples[: len(heard), 0])


@pytest.mark.parametrize(("rate", "bits"), [(44100, 16), (48000, 32)])
def test_other_rates_and_depths_keep_pitch_and_level(device, rate, bits):
    device(tones([440], rate, bits))
    heard = record(rate=rate, sample_bits=bits)
    assert pitch(heard) == pytest.approx(440, abs=2)
    assert heard.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.02)


@pytest.mark.parametrize(("channel", "expected"), [(None, 200), (1, 200), (4, 800), (6, 1200)])
def test_one_of_six_channels_is_chosen(device, channel, expected):
    device(tones([200, 400, 600, 800, 1000, 1200], SAMPLE_RATE))
    assert pitch(record(channels=6, channel=channel)) == pytest.approx(expected, abs=2)


def test_stereo_with_only_its_right_side_wired_is_heard(device):
    device(tones([0, 440], SAMPLE_RATE))
    assert pitch(record(channels=2)) == pytest.approx(440, abs=2)


@pytest.fixture
def behind_plug(device, tmp_path):
    """Makes `testmic` a `plug`, as `default` and `plughw` are, in front of a `card` that has only one format."""

    def define(samples: np.ndarray, rate: int) -> None:
        device(samples)
        fixed = f"slave {{ pcm null; rate {rate}; channels {samples.shape[1]}; format S16_LE }}"
        card = fifo_device("card", tmp_path / "in.raw").replace("slave.pcm null", "slave.pcm fixed")
        (tmp_path / ".asoundrc").write_text(
            f"pcm.fixed {{ type plug; {fixed} }}\n{card}pcm.testmic {{ type plug; slave.pcm card }}\n"
            'defaults.pcm.rate_converter "linear"\n'
        )

    return define


@pytest.mark.parametrize(("channel", "expected"), [(1, 400), (2, 800)])
def test_a_channel_of_a_plugin_is_not_the_mean_of_all(behind_plug, channel, expected):
    behind_plug(tones([400, 800], SAMPLE_RATE), SAMPLE_RATE)
    heard = record(channel=channel)
    assert pitch(heard) == pytest.approx(expected, abs=2)
    assert heard.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.02)


def test_a_plugin_is_opened_at_its_cards_rate_so_that_treble_does_not_alias(behind_plug):
    behind_plug(tones([11_000], 48_000), 48_000)
    assert record()[1000:].std() < 0.001
    assert record(rate=SAMPLE_RATE).std() > 0.1


@pytest.mark.parametrize("name", ["dsnoop:CARD=USB", "plughw:USB", "plug:card"])
def test_names_that_portaudio_hides_can_be_opened(behind_plug, tmp_path, name):
    """These two need a sound card, so here they are defined to lead to the file."""
    behind_plug(tones([440], 48_000), 48_000)
    with (tmp_path / ".asoundrc").open("a") as asoundrc:
        for plugin in ("dsnoop", "plughw"):
            asoundrc.write(f"pcm.!{plugin} {{ @args [ CARD ]; @args.CARD.type string; type plug; slave.pcm card }}\n")
    assert pitch(record(device=name)) == pytest.approx(440, abs=2)
    with pytest.raises(AudioError, match="ALSA cannot open 'plug:nothing'"):
        record(device="plug:nothing")


def test_two_programs_share_a_microphone_through_a_sound_server(pulse):
    settings = MicrophoneSettings(device="pulsemic")
    with Microphone(settings) as first, Microphone(settings) as second:
        assert all(wait_until(each.read, "audio").seconds for each in (first, second, first))


def test_devices_are_listed_and_a_wrong_name_gets_the_list(device):
    device(tones([440, 440], SAMPLE_RATE))
    (listed,) = [one for one in list_devices() if one.name == "testmic"]
    assert listed.channels >= 2
    assert 48000 in listed.rates
    with Microphone(MicrophoneSettings(device="no such")) as microphone, pytest.raises(AudioError, match="'testmic'"):
        next(microphone.blocks())


@pytest.mark.parametrize("only", [(44100, 1), (48000, 2), (16000, 6), (88200, 2)])
def test_a_card_with_one_format_is_opened_in_it(only):
    card = {"name": "USB", "maxInputChannels": only[1], "defaultSampleRate": float(only[0])}
    assert choose_format(card, AUTOMATIC, lambda *asked: asked == only) == only
    with pytest.raises(LookupError, match=f"has {only[1]} channels"):
        choose_format(card, AUTOMATIC | {"channel": 7}, lambda *_: True)
    with pytest.raises(LookupError, match="busy"):
        choose_format(card, AUTOMATIC, lambda *_: False)


def test_a_name_that_fits_two_microphones_chooses_neither():
    cards = [{"name": "USB porch"}, {"name": "USB porch 2"}]
    assert choose_device(cards, "USB porch") is cards[0]
    with pytest.raises(LookupError, match="several microphones"):
        choose_device(cards, "usb")


@pytest.mark.parametrize(("fault", "cause"), [(signal.SIGKILL, "went away|stalled"), (signal.SIGSTOP, "stalled")])
def test_a_source_that_vanishes_or_freezes_is_reported_and_can_be_closed(pulse, fault, cause):
    with Microphone(MicrophoneSettings(device="pulsemic")) as microphone:
        assert wait_until(microphone.read, "audio").blank
        pulse.server.send_signal(fault)
        with pytest.raises(AudioError, match=cause):
            list(microphone.blocks())


def test_audio_that_was_held_up_keeps_the_time_it_was_spoken(pulse):
    with Microphone(MicrophoneSettings(device="pulsemic")) as microphone:
        wait_until(microphone.read, "audio")
        microphone._process.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        while microphone.read():
            pass
        resumed_at = time.monotonic()
        microphone._process.send_signal(signal.SIGCONT)
        block = wait_until(microphone.read, "audio")
    assert block.captured_at < resumed_at - 0.3 < block.delivered_at


def test_held_audio_comes_in_one_burst_that_keeps_its_times(pulse):
    with Microphone(MicrophoneSettings(device="pulsemic")) as microphone:
        blocks = [wait_until(microphone.read, "audio")]
        while sum(block.seconds for block in blocks) < 3:
            microphone.hold(0.8)
            blocks.append(wait_until(microphone.read, "audio"))
    assert max(block.seconds for block in blocks[1:]) > 0.6
    assert blocks[-1].captured_at - blocks[0].captured_at < 1.03 * sum(block.seconds for block in blocks[:-1]) + 0.02


def test_a_hold_can_be_called_off(pulse):
    with Microphone(MicrophoneSettings(device="pulsemic")) as microphone:
        wait_until(microphone.read, "audio")
        microphone.hold(3600)
        time.sleep(0.5)
        microphone.read()
        time.sleep(1.2)
        assert microphone.read() is None
        microphone.hold(0)
        assert wait_until(microphone.read, "the held audio").seconds > 0.5


def test_the_driver_buffers_enough_to_ride_out_a_busy_machine(pulse):
    with Microphone(MicrophoneSettings(device="pulsemic")) as microphone:
        wait_until(microphone.read, "audio")
    assert microphone.format.buffer_s > 0.4


OVERFLOW = """
import pyaudio
def overflow(*_): raise OSError(pyaudio.paInputOverflowed, "Input overflowed")
pyaudio.PyAudio.Stream.read = overflow
"""


def test_an_overflow_is_reported(device, tmp_path, monkeypatch):
    """Only a real card overflows, so this one fault is planted in the capture process."""
    device(tones([440], SAMPLE_RATE))
    (tmp_path / "sitecustomize.py").write_text(OVERFLOW)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(AudioError, match="overflowed"):
        record()
