"""The daemon's loop. One thread makes every decision, so no state here needs a lock."""

import logging
import math
import select
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from edge_vp.antispoofing.replay import ReplayGuard
from edge_vp.audio.live import Block
from edge_vp.config.settings import AudioSettings, Config, WyomingSettings, default_budget_ms
from edge_vp.daemon import memory
from edge_vp.daemon.bundle_watch import BundleWatch
from edge_vp.daemon.events import Decision, Message, Publisher, timestamp
from edge_vp.daemon.inputs.commands import Commands
from edge_vp.daemon.inputs.decisions import DecisionStream
from edge_vp.daemon.inputs.source import ReopeningSource, Source
from edge_vp.daemon.latency import Latencies
from edge_vp.daemon.loading import LoadedBundle
from edge_vp.daemon.mqtt.entities import Entities
from edge_vp.daemon.mqtt.link import Link
from edge_vp.daemon.systemd import Notifier
from edge_vp.daemon.verify.lockout import Lockout
from edge_vp.daemon.verify.requests import RequestGate
from edge_vp.daemon.verify.verifier import Verifier
from edge_vp.errors import AudioError, BundleError, ConfigError

if TYPE_CHECKING:
    from edge_vp.daemon.inputs.proxy import Proxy

# Waking up costs more than the work does, so audio is held back until shortly before a decision could come.
_WAKE_EARLY_S = 0.08
_POLL_S = 0.05
_LONGEST_NAP_S = 1.0
_MAX_BACKLOG_S = 2.0

log = logging.getLogger(__name__)


class Daemon:
    """Call `step` until it is time to stop, then `close`."""

    def __init__(self, config: Config, open_source: Callable[[AudioSettings], Source]) -> None:
        self.config = config
        self.link = Link(config, config.mqtt) if config.mqtt else None
        self._notifier = Notifier()
        self.bundle = BundleWatch(config.bundle, config.latency_budget_ms)
        if self.bundle.error and not self._patient:
            raise BundleError(self.bundle.error)
        self.sources = {
            name: ReopeningSource(settings, partial(open_source, settings), partial(self._on_gap, name))
            for name, settings in config.sources.items()
        }
        self.streams: dict[str, DecisionStream] = {}
        """By source. Empty while no bundle is loaded."""
        self._latencies = Latencies()
        self._publisher = Publisher(config, self.link, self.bundle)
        self._lockout = Lockout(config.state_file("lockout"), config.verify)
        self._replays = ReplayGuard(config.state_file("heard"))
        self._gate = RequestGate()
        self.verifier = Verifier(
            config.verify,
            self.bundle,
            self.sources,
            self._lockout,
            self._replays,
            self._latencies,
            self._publisher.response,
        )
        self._entities = None
        if self.link and config.mqtt and config.mqtt.home_assistant:
            self._entities = Entities(config, self.link, config.mqtt.discovery_prefix)
        self._adopted: LoadedBundle | None = None
        self._adopt()
        self._started_at = time.monotonic()
        self._availability: bytes | None = None
        self._reported: tuple[Any, ...] = ()
        self._report_at = 0.0
        memory.settle()
        self._commands: Commands | None = None
        self._proxy = self._start_proxy(config.wyoming) if config.wyoming else None
        self._notifier.notify("READY=1")

    @property
    def problem(self) -> str | None:
        """Why the node is offline. One input that works keeps it online."""
        problems = list(self._input_problems().values())
        return self.bundle.problem or (problems[0] if all(problems) else None)

    @property
    def warning(self) -> str | None:
        """What is wrong although the node may be online."""
        failed = (f"{name}: {problem}" for name, problem in self._input_problems().items() if problem)
        return None if self.problem else next(failed, self.bundle.remedy)

    def step(self, longest_nap_s: float = math.inf) -> list[Message]:
        """Wait briefly for something to do, and do it. Returns the events that it gave."""
        self._wait(longest_nap_s)
        self._notifier.feed_watchdog()
        self.bundle.poll()
        blocks = {name: source.read(self._max_age_s) for name, source in self.sources.items()}
        for name, block in blocks.items():
            if block:
                self.verifier.hear(name, block)
        self.verifier.poll()
        self._adopt()
        events = [event for name, block in blocks.items() for event in self._decide(name, block)]
        events += self._commands.announce() if self._commands else []
        self._lockout.poll()
        for message in self.link.poll() if self.link else []:
            if request := self._gate.admit(bytes(message.payload), retained=message.retain):
                self.verifier.request(request)
        if self._commands:
            self._commands.confirm(delivered=not (self.link and self.link.events_in_flight))
        if self._entities:
            self._entities.follow(events)
        for name, source in self.sources.items():
            if name != self.verifier.listening_to:
                source.reopen_if_blank()
        self._report()
        self._give_up_if_never_heard()
        return events

    def close(self) -> None:
        self._notifier.notify("STOPPING=1")
        self.verifier.close()
        for source in self.sources.values():
            source.close()
        if self._proxy and self._commands:
            self._proxy.close()
            self._commands.close()
        self.bundle.close()
        if self.link:
            self.link.retain("status", msgspec.json.encode(self.status() | {"state": "offline", "problem": "stopped"}))
            self.link.close()
        self._publisher.close()

    def status(self) -> Message:
        loaded, sources = self.bundle.loaded, self.sources.values()
        inputs = [
            {"name": name, "problem": problem, **self._levels(name)} for name, problem in self._input_problems().items()
        ]
        return {
            "state": "offline" if self.problem else "online",
            "problem": self.problem,
            "warning": self.warning,
            "time": timestamp(time.monotonic()),
            "uptime_s": round(time.monotonic() - self._started_at),
            **self._levels(inputs[0]["name"]),
            "sources": inputs,
            "latency_ms": self._latencies.percentiles(),
            "latency_budget_ms": self._budget_ms,
            "overruns": self._latencies.overruns,
            "effort": loaded and loaded.effort,
            "heard_s": round(sum(source.heard_s for source in sources), 1),
            "audio_gaps": sum(source.gaps for source in sources),
            "dropped_audio_ms": round(1000 * sum(source.dropped_s for source in sources)),
            "dropped_events": self._publisher.expired + (self.link.dropped if self.link else 0),
            "bundle": loaded and loaded.recognizer.bundle_id,
            "bundle_error": self.bundle.error,
            "people": len(loaded.recognizer.names) if loaded else 0,
            "reloading": bool(loaded and not self.bundle.current()),
            "reloads": self.bundle.reloads,
            "verify": {
                "listening": self.verifier.listening_to is not None,
                "granted": self.verifier.granted,
                "denied": self.verifier.denied,
                "ignored": self._gate.ignored,
                "locked_for_s": round(self._lockout.longest_s, 1),
                "remedy": self.bundle.remedy,
            },
        }

    @property
    def _patient(self) -> bool:
        """At a terminal a wrong path or device name should end the command. A service or an assistant must not."""
        return self._notifier.supervised or bool(self.config.wyoming)

    @property
    def _budget_ms(self) -> float:
        loaded = self.bundle.loaded
        return loaded.budget_ms if loaded else self.config.latency_budget_ms or default_budget_ms(has_network=False)

    @property
    def _max_age_s(self) -> float:
        return _MAX_BACKLOG_S + self._budget_ms / 1000

    def _start_proxy(self, settings: WyomingSettings) -> "Proxy":
        try:
            from edge_vp.daemon.inputs.proxy import Proxy
        except ImportError as error:
            raise ConfigError(f"{error.name} is missing; install edge-vp with the `assist` extra") from error
        self._commands = Commands(settings.name, self.bundle, self._publisher, self._latencies)
        return Proxy(self.config, settings, self._commands)

    def _input_problems(self) -> dict[str, str | None]:
        problems = {name: source.problem for name, source in self.sources.items()}
        if self._proxy and self.config.wyoming:
            problems[self.config.wyoming.name] = self._proxy.problem
        return problems

    def _levels(self, name: str) -> Message:
        stream = self.streams[name].stream if name in self.streams and self.sources[name].flowing else None
        return {
            "level_db": stream and round(float(stream.level_db), 1),
            "noise_floor_db": stream and round(float(stream.noise_floor_db), 1),
        }

    def _wait(self, longest_nap_s: float) -> None:
        busy = self._commands and self._commands.waiting
        naps_s = [0.0 if busy else min(self._report_at - time.monotonic(), longest_nap_s, _LONGEST_NAP_S)]
        for name, source in self.sources.items():
            idle = source.flowing and name in self.streams and name != self.verifier.listening_to
            naps_s.append(min(longest_nap_s, self.streams[name].slack_s - _WAKE_EARLY_S) if idle else 0.0)
            if source.opened and source.flowing:
                source.opened.hold(naps_s[-1])
        readable = [
            *(source.opened for source in self.sources.values()),
            self._commands,
            self.link and self.link.socket,
        ]
        select.select([each for each in readable if each], [], [], _POLL_S + max(0.0, min(naps_s)))

    def _adopt(self) -> None:
        """Bring everything that depends on the bundle up to date with it."""
        if (loaded := self.bundle.loaded) is self._adopted:
            return
        self._adopted = loaded
        if loaded is None:
            self.streams.clear()
        else:
            for name in self.sources:
                self.streams.setdefault(name, DecisionStream(loaded.recognizer)).switch(loaded.recognizer)
            names = loaded.recognizer.names
            self._lockout.keep_only(names)
            self._replays.enroll(loaded.recognizer.fingerprints)
            if self._entities:
                self._entities.enroll(names)
        memory.release()

    def _decide(self, name: str, block: Block | None) -> Iterator[Message]:
        if (stream := self.streams.get(name)) is None:
            return
        if block:
            self.sources[name].dropped_s += stream.add(block)
        if self.verifier.about_to_close or not self.bundle.current():
            return
        for result, last, origin in stream.decide():
            latency_ms = self._latencies.record(last.delivered_at, self._budget_ms)
            decision = Decision(result, name, origin, last.delivered_at, latency_ms, partial(stream.audio_of, result))
            if event := self._publisher.event(decision):
                yield event

    def _on_gap(self, name: str) -> None:
        if name == self.verifier.listening_to:
            self.verifier.deny("audio_lost")
        if name in self.streams:
            self.streams[name].restart()

    def _report(self) -> None:
        problem = self.problem
        availability = b"offline" if problem else b"online"
        condition = (
            problem,
            self._input_problems(),
            self.bundle.reloads,
            self.verifier.listening_to,
            bool(self._lockout.longest_s),
            self.link and self.link.connections,
        )
        if condition != self._reported or time.monotonic() >= self._report_at:
            self._reported, self._report_at = condition, time.monotonic() + self.config.status_interval_s
            summary = problem or (self.link and self.link.problem) or self.warning or "online"
            self._notifier.notify(f"STATUS={summary}")
            if self.bundle.problem:
                log.error("%s", self.bundle.problem)
            if self.link:
                self.link.retain("status", msgspec.json.encode(self.status()))
        if availability != self._availability:
            if not problem:
                log.info("online, listening for %d people", self.status()["people"])
            self._availability = availability
            if self.link:
                self.link.retain("availability", availability)

    def _give_up_if_never_heard(self) -> None:
        if self._patient or any(source.has_flowed or source.opened for source in self.sources.values()):
            return
        if time.monotonic() - self._started_at >= max(
            source.wait_at_start_s for source in self.config.sources.values()
        ):
            raise AudioError(self.problem)
