"""The loop in this process, fed block by block, for what depends on exact timing."""

import io
import os
import shutil
import subprocess
import sys
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

from edge_vp import Recognizer, build
from edge_vp.audio.files import read_audio
from edge_vp.audio.live import Block
from edge_vp.config.settings import Config
from edge_vp.daemon import bundle_watch, loop
from edge_vp.daemon.inputs.decisions import DecisionStream
from edge_vp.daemon.loop import Daemon
from edge_vp.daemon.verify.requests import Request
from edge_vp.daemon.verify.verifier import MAX_LATENESS_S
from edge_vp.daemon.watch import WatchView
from edge_vp.demo import CLIPS
from edge_vp.errors import AudioError, ConfigError
from edge_vp.recognition.stream import Verification
from edge_vp.storage import write_atomically
from tests.support.alsa import ROOM_NOISE
from tests.support.speech import pause, sentence, visit
from tests.support.waiting import wait_until

BUDGET_MS = 5000


class Rig:
    """A daemon whose source is a queue. Blocks are dated as they are read, `delay_s` in the past."""

    def __init__(self, config: Config) -> None:
        self.queue: deque[np.ndarray | AudioError] = deque()
        self.delay_s = 0.0
        self.responses: list[dict] = []
        self.readable = os.open(os.devnull, os.O_RDONLY)
        self.daemon = Daemon(config, lambda _: self)
        self.daemon.verifier._respond = self.responses.append
        self.play(pause(1))

    def fileno(self) -> int:
        return self.readable

    def hold(self, seconds: float) -> None:
        pass

    def close(self) -> None:
        pass

    def read(self) -> Block | None:
        item = self.queue.popleft() if self.queue else None
        if isinstance(item, AudioError):
            raise item
        return None if item is None else Block(item, time.monotonic() + 1, time.monotonic() - self.delay_s)

    def play(self, samples: np.ndarray) -> list[str | None]:
        noisy = (samples + np.random.default_rng(0).normal(0, ROOM_NOISE, len(samples))).astype(np.float32)
        self.queue.extend(np.array_split(noisy, len(noisy) // 512))
        events = []
        while self.queue:
            events += self.daemon.step()
        return [event["speaker"] for event in events]

    def finish_reload(self) -> list[str | None]:
        events = []
        wait_until(lambda: events.extend(self.daemon.step()) or self.daemon.bundle.current(), "the reload")
        return [event["speaker"] for event in events]

    def ask(self, **fields) -> None:
        self.daemon.verifier.request(Request("t", **fields))

    @property
    def stream(self):
        return self.daemon.streams[self.daemon.config.node].stream

    @property
    def reasons(self) -> list[str]:
        return [response["reason"] for response in self.responses]


@pytest.fixture
def rig(tmp_path, household):
    bundle = shutil.copy(household, tmp_path / "home.evp")
    config = Config(
        node="[red]door", bundle=bundle, state_dir=tmp_path / "state", latency_budget_ms=BUDGET_MS, event_expiry_s=60
    )
    rig = Rig(config)
    with closing(rig.daemon):
        yield rig
    os.close(rig.readable)


def test_a_reload_in_the_middle_of_a_sentence_loses_nothing(rig):
    whole = visit("john")
    assert rig.play(whole[:8000]) == []
    rig.daemon.bundle.request_reload()
    assert rig.finish_reload() == []
    assert rig.stream.open_since_s is not None
    assert rig.play(whole[8000:]) == ["john"]


def test_speech_during_a_reload_is_judged_by_the_new_bundle(rig, household_without_john):
    write_atomically(rig.daemon.config.bundle, household_without_john.read_bytes())
    assert rig.play(np.concatenate([visit("john"), visit("lj")])) + rig.finish_reload() == [None, "lj"]


def test_a_sound_bundle_that_misses_the_budget_retires_the_old_one(rig, monkeypatch, household_without_john):
    def too_slow(*_):
        raise ConfigError("too slow")

    monkeypatch.setattr(bundle_watch, "_RETRY_S", 0.1)
    with monkeypatch.context() as patch:
        patch.setattr(Recognizer, "fit_budget", too_slow)
        write_atomically(rig.daemon.config.bundle, household_without_john.read_bytes())
        wait_until(lambda: rig.daemon.step() or rig.daemon.problem == "too slow", "the failed reload")
        rig.ask(speaker="john")
        assert rig.play(visit("john")) == []
    assert rig.reasons == ["no_bundle"]
    assert rig.finish_reload() == []
    assert rig.daemon.problem is None


def test_audio_is_not_joined_across_a_gap(rig):
    rig.play(sentence("john")[:8000])
    assert rig.stream.open_since_s is not None
    rig.queue.append(AudioError("overflowed"))
    rig.daemon.step()
    assert rig.daemon.problem == "overflowed"
    assert rig.play(pause(2)) == []


def test_a_missed_budget_denies_and_is_counted(rig):
    rig.delay_s = BUDGET_MS / 1000 + 0.01
    rig.ask(timeout_s=60)
    assert rig.play(visit("john")) == ["john"]
    assert rig.reasons == ["over_budget"]
    assert rig.daemon.status()["overruns"] == 2


def test_a_backlog_too_old_to_matter_is_skipped(rig):
    rig.delay_s = BUDGET_MS / 1000 + loop._MAX_BACKLOG_S + 1
    rig.ask(timeout_s=60)
    assert rig.play(visit("john")) == []
    assert rig.reasons == ["audio_lost"]


def test_a_window_that_closes_on_speech_judges_what_it_heard(rig, monkeypatch):
    """No early decision is let through, so only the close of the window can give one."""
    push = Verification.push
    monkeypatch.setattr(Verification, "push", lambda *arguments: push(*arguments) and None)
    for voice in ("john", "rms"):
        rig.ask(timeout_s=20)
        rig.play(np.concatenate([pause(17), sentence(voice)[:49_000], pause(1)]))
    assert rig.reasons == ["match", "no_match"]


def test_a_granted_sentence_is_refused_again_even_its_end_and_after_a_restart(rig):
    ending = sentence("john", 3)
    for samples in (np.concatenate([sentence("john"), ending]), 0.5 * visit("john"), ending):
        rig.ask(speaker="john")
        rig.play(np.concatenate([pause(0.7), samples, pause(10)]))
    assert rig.reasons == ["match", "replayed", "replayed"]
    with closing((restarted := Rig(rig.daemon.config)).daemon):
        for voice in ("john", "lj"):
            restarted.ask(speaker=voice)
            restarted.play(visit(voice))
    assert restarted.reasons == ["replayed", "match"]


def test_an_enrollment_recording_is_refused(rig):
    rig.ask(speaker="john")
    rig.play(np.concatenate([pause(0.7), read_audio(CLIPS / "voices/john/2.opus"), pause(2)]))
    assert rig.reasons == ["replayed"]


def test_a_hello_and_a_pause_do_not_end_the_attempt(rig):
    rig.ask(speaker="john", timeout_s=20)
    rig.play(np.concatenate([pause(0.7), sentence("john", 1)[:10_000], pause(2), visit("john")]))
    assert rig.reasons == ["match"]


def test_events_wait_while_a_slow_decision_could_make_the_window_late(rig):
    rig.daemon.bundle.loaded.effort["worst_ms"] = 60_000
    rig.ask(speaker="lj", timeout_s=60, phrase="47192")
    assert rig.play(sentence("john")) == []
    assert rig.play(pause(10)) == ["john"]
    assert rig.reasons == ["wrong_phrase"]


def test_a_daemon_that_comes_late_to_a_closed_window_denies(rig):
    rig.ask(timeout_s=0.1)
    time.sleep(0.1 + MAX_LATENESS_S)
    rig.play(visit("john"))
    assert rig.reasons == ["timeout"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.unlink, "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:1000]), "truncated"),
        (lambda path: path.write_bytes(b"EDGE-VP\n\xff" + path.read_bytes()[9:]), "upgrade edge-vp"),
    ],
)
def test_while_the_file_is_not_in_service_nobody_is_named_or_granted(rig, household, spoil, cause):
    spoil(rig.daemon.config.bundle)
    wait_until(lambda: rig.daemon.step() or rig.daemon.problem, "the failed reload")
    rig.ask(speaker="john")
    assert rig.play(visit("john")) == []
    assert rig.reasons == ["no_bundle"]
    status = rig.daemon.status()
    assert (status["state"], status["bundle"]) == ("offline", None)
    assert cause in status["problem"]
    assert cause in rig.responses[0]["remedy"]
    shutil.copy(household, rig.daemon.config.bundle)
    assert rig.finish_reload() == []
    rig.ask(speaker="john")
    assert rig.play(np.concatenate([pause(1), visit("john")])) == ["john"]
    assert rig.reasons == ["no_bundle", "match"]


def test_a_paper_bundle_gives_events_and_grants_nothing(rig):
    build(CLIPS / "voices", rig.daemon.config.bundle.with_name("paper.evp"), profile="paper")
    rig.daemon.config.bundle.with_name("paper.evp").replace(rig.daemon.config.bundle)
    wait_until(lambda: rig.daemon.step() or rig.daemon.bundle.reloads, "the reload", 300)
    rig.ask()
    assert rig.play(np.concatenate([pause(1), visit("john")]))
    assert rig.reasons == ["no_bundle"]
    status = rig.daemon.status()
    assert status["state"] == "online"
    assert "paper" in status["verify"]["remedy"] == status["warning"] == rig.responses[0]["remedy"]


def test_an_attempt_that_cannot_be_counted_is_denied(rig):
    shutil.rmtree(rig.daemon.config.state_dir, ignore_errors=True)
    rig.daemon.config.state_dir.touch()
    rig.ask()
    rig.play(visit("john"))
    assert rig.reasons == ["storage_error"]


def test_nothing_is_compiled_once_the_daemon_is_up(household, tmp_path):
    """In a process of its own, where no other test has warmed a kernel."""
    script = f"""
from pathlib import Path
from numba.core import event
from tests.daemon.test_loop import *
Rig.play, play = (lambda *_: None), Rig.play
bundle, state = Path({str(household)!r}), Path({str(tmp_path)!r})
rig = Rig(Config(node="door", bundle=bundle, state_dir=state, latency_budget_ms=BUDGET_MS))
with event.install_recorder("numba:compiler_lock") as recorder:
    play(rig, pause(1))
    for voice, claim in [("john", None), ("lj", "lj"), ("john", "john"), ("rms", "john")]:
        rig.ask(speaker=claim)
        play(rig, np.concatenate([pause(0.5), visit(voice), pause(10)]))
        rig.stream.peek()
    rig.ask(phrase="47192")
    play(rig, np.concatenate([pause(0.5), visit("john"), pause(10)]))
print(len(recorder.buffer), *(response["granted"] for response in rig.responses))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(__file__).parents[2])
    assert output.split() == ["0", "True", "True", "False", "False", "False"]


def test_the_watch_view_shows_candidates_against_the_threshold(rig):
    view = WatchView(rig.daemon)
    view.live.console = Console(file=io.StringIO())
    rig.play(pause(0.5))
    for part in np.array_split(visit("lj"), 40):
        rig.queue.append(
            part + np.float32(ROOM_NOISE) * np.random.default_rng(0).standard_normal(len(part), np.float32)
        )
        view.step()
    console = Console(file=io.StringIO(), width=100)
    console.print(view.render())
    top, candidates, recent = console.file.getvalue().split("╭")[1:]
    assert "[red]door" in top
    assert "dBFS" in top
    assert candidates.index("lj") < candidates.index("(threshold)") < candidates.index("john")
    assert "lj" in recent


def test_a_handover_keeps_speech_that_began_inside_a_long_block(household):
    recognizer, samples = Recognizer.load(household), np.concatenate([pause(1.8), visit("rms")])
    samples += np.random.default_rng(0).normal(0, ROOM_NOISE, len(samples))
    listener = DecisionStream(recognizer)
    listener.add(Block(samples[:48000], 0, 0))
    assert not list(listener.decide())
    listener.switch(recognizer)
    listener.add(Block(samples[48000:], 0, 0))
    ((result, *_),) = listener.decide()
    assert result.speech_ms == pytest.approx(recognizer.stream().push(samples)[0].speech_ms, abs=60)
