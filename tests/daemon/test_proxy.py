"""The Wyoming proxy of a real daemon."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wyoming.event import Event, write_event
from wyoming.info import Describe, Info

from edge_vp.config.loader import load_config
from edge_vp.config.sources import listen
from edge_vp.daemon.inputs import relay
from edge_vp.daemon.inputs.proxy import MAX_CONNECTIONS
from edge_vp.doctor.assist import check_upstream
from tests.support.assist import SpeechToText, command_events, digest, exchange, proxy_site, spoken, transcribe
from tests.support.speech import MEMBERS
from tests.support.waiting import PATIENCE_S, wait_until


@pytest.fixture
def service():
    with SpeechToText() as running:
        yield running


def events(site, count: int) -> list[dict]:
    wait_until(lambda: len(site.observer.on("/event")) >= count, "the events")
    return [message.json for message in site.observer.on("/event")]


def rest_of(link: socket.socket) -> bytes:
    """What comes before the other side closes it."""
    link.settimeout(PATIENCE_S)
    try:
        return link.makefile("rb").read()
    except ConnectionResetError:
        return b""


def test_a_command_gets_its_text_and_an_event_and_cannot_grant(tmp_path, household, service):
    with proxy_site(tmp_path, household, service) as (site, port):
        (program,) = Info.from_event(asyncio.run(exchange(port, [Event("synthesize"), Describe().event()]))).asr
        assert (program.name, program.models[0].languages) == ("edge-vp door", ["en", "de"])
        with socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(b'{"type": "describe"}\n')
            link.shutdown(socket.SHUT_WR)
            assert b"edge-vp door" in rest_of(link)
        assert "synthesize" not in service.seen
        assert check_upstream(load_config(site.node.config).wyoming).figures == {"languages": ["de", "en"]}

        for audio in (spoken("john"), spoken("rms"), bytes(32_000), b""):
            assert transcribe(port, audio) == digest(audio)
        assert transcribe(port, bytes(3000), width=3) == digest(bytes(3000))
        found = [(event["speaker"], event["reason"]) for event in events(site, 5)]
        assert found == [("john", "match"), (None, "no_match"), *[(None, "no_speech")] * 2, (None, "error")]
        first = events(site, 1)[0]
        assert first["source"] == "assist"
        assert first["speech_start"] < first["speech_end"] <= first["time"]

        for fields in ({}, {"source": "assist"}):
            assert site.response(site.request(**fields))["reason"] == "no_audio"
        assert not site.node.capture_pids
        assert site.node.stop() == 0


def test_audio_is_passed_on_as_it_comes_and_the_text_follows_the_event(tmp_path, household, service):
    with (
        proxy_site(tmp_path, household, service) as (site, port),
        socket.create_connection(("127.0.0.1", port)) as link,
    ):
        *audio, stop = command_events(spoken("lj"))
        stream = link.makefile("rwb")
        for event in audio:
            write_event(event, stream)
        wait_until(lambda: len(service.seen) == len(audio), "the audio to reach the service")
        site.broker.freeze()
        write_event(stop, stream)
        assert b'"transcript"' in rest_of(link)
        site.node.kill()  # so the event can only have been sent before the text
        site.broker.thaw()
        assert events(site, 1)[0]["speaker"] == "lj"


def test_eight_satellites_keep_their_speakers_and_unknown_voices_can_be_dropped(tmp_path, household, service):
    async def at_once(voices):
        return await asyncio.gather(*(exchange(port, command_events(spoken(voice))) for voice in voices))

    voices = [*MEMBERS, "rms", "awb", *MEMBERS]
    with proxy_site(tmp_path, household, service, prefix_speaker=True, drop_unknown=True) as (site, port):
        assert [answer.data["text"] for answer in asyncio.run(at_once(voices))] == [
            f"[speaker: {voice}] {digest(spoken(voice))}" if voice in MEMBERS else "" for voice in voices
        ]
        assert sorted(str(event["speaker"]) for event in events(site, 8)) == ["None"] * 2 + sorted(MEMBERS * 2)


def test_the_assistant_works_on_without_a_bundle_or_a_broker(tmp_path, household, service):
    audio = spoken("john")
    with proxy_site(tmp_path, household, service, drop_unknown=True) as (site, port):
        (tmp_path / "home.evp").unlink()
        site.node.kill()
        site.node.start()
        site.status(lambda status: status["bundle_error"])
        assert transcribe(port, audio) == digest(audio)
        assert [(event["speaker"], event["reason"]) for event in events(site, 1)] == [(None, "no_bundle")]

        since = time.monotonic()
        site.replace_bundle(household.read_bytes())
        site.wait_for("online", since)
        service.stop()
        assert "unreachable" in asyncio.run(exchange(port, [Describe().event()])).data["text"]
        offline_at = site.wait_for("offline", since)
        assert check_upstream(load_config(site.node.config).wyoming).status == "failed"
        service.start()
        site.wait_for("online", offline_at)

        site.broker.stop()
        assert transcribe(port, audio) == digest(audio)


def test_oversized_malformed_idle_and_surplus_clients_are_dropped(tmp_path, household, service):
    with proxy_site(tmp_path, household, service) as (site, port), ExitStack() as stack:

        def connect() -> socket.socket:
            return stack.enter_context(socket.create_connection(("127.0.0.1", port)))

        for message in (b'{"type": "audio-chunk", "payload_length": 4000000000}\n', b"[]\n", b"x" * 100_000):
            link = connect()
            link.sendall(b'{"type": "transcribe"}\n' + message)
            assert rest_of(link) == b""
        idle = [connect() for _ in range(MAX_CONNECTIONS + 1)]
        wait_until(lambda: "refused a Wyoming client" in site.node.log, "the refusal")
        assert [rest_of(link) for link in idle] == [b""] * len(idle)
        assert transcribe(port, spoken("lj")) == digest(spoken("lj"))


def test_a_local_command_borrows_the_satellites_and_gives_them_back(tmp_path, household, service):
    def one_command(blocks) -> np.ndarray:
        heard = [next(blocks)]
        while not heard[-1].last:
            heard.append(next(blocks))
        return np.concatenate([block.samples for block in heard])

    audio = spoken("awb")
    with proxy_site(tmp_path, household, service) as (site, port), ThreadPoolExecutor() as pool:
        assert (tmp_path / "door.satellites").stat().st_mode & 0o777 == 0o600
        with closing(listen(load_config(site.node.config), "assist")) as blocks:
            heard = pool.submit(one_command, blocks)
            wait_until(lambda: "is listening to the satellites" in site.node.log, "the loan")
            assert transcribe(port, audio) == ""
            assert np.array_equal(heard.result() * 32768, np.frombuffer(audio, "<i2"))
        wait_until(lambda: "back with the assistant" in site.node.log, "the return")
        assert transcribe(port, spoken("lj")) == digest(spoken("lj"))
        assert [event["speaker"] for event in events(site, 1)] == ["lj"]


_VALUES = st.none() | st.integers(-2, 4) | st.sampled_from([16000, 8000, 1.5, 10**30, "2", [], {}, float("nan")])
_FORMATS = st.dictionaries(st.sampled_from(["rate", "width", "channels"]), _VALUES)
_HEADERS = st.dictionaries(st.sampled_from(["type", "data", "data_length", "payload_length"]), _VALUES | _FORMATS)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(_HEADERS, _FORMATS, st.binary(max_size=16))
def test_any_message_is_read_or_refused_and_any_chunk_is_kept_or_given_up(header, audio_format, rest):
    async def read() -> Event | None:
        reader = asyncio.StreamReader()
        reader.feed_data(json.dumps({"type": "audio-chunk"} | header).encode() + b"\n" + rest)
        reader.feed_eof()
        return await relay.read_event(reader)

    event = asyncio.run(read())
    assert event is None or isinstance(event.data, dict)
    recording = relay._Recording()
    recording.add(Event("audio-chunk", {"rate": 16000, "width": 2, "channels": 1} | audio_format, rest))
    samples = recording.command().samples
    assert samples is None or np.isfinite(samples).all()


BROWSE = """
import sys, subprocess, zeroconf
from pathlib import Path
from tests.support.node import Node
for command in ("link set lo up", "link set lo multicast on", "address add 192.0.2.7/24 dev lo"):
    subprocess.run(["ip", *command.split()], check=True)
wyoming = {"listen": "tcp://192.0.2.7:10350", "upstream": "tcp://127.0.0.1:10300"}
with Node(Path(sys.argv[1]), {}, audio=None, wyoming=wyoming), zeroconf.Zeroconf() as browser:
    name = "edge-vp-door._wyoming._tcp.local."
    tries = (browser.get_service_info("_wyoming._tcp.local.", name, 1000) for _ in range(60))
    service = next(filter(None, tries))
    print(*service.parsed_addresses(), service.port)
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root for a private network namespace")
def test_away_from_loopback_it_announces_itself(tmp_path):
    command = ["unshare", "--net", sys.executable, "-c", BROWSE, tmp_path]
    assert subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2]) == "192.0.2.7 10350\n"
