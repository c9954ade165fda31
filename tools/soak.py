"""Soak the daemon: a day of audio through real ALSA, faster than real time, with faults injected between stretches.

    python -m tools.soak                      # 24 hours, 200 faults
    python -m tools.soak --hours 0.2 --faults 23
    python -m tools.soak --network campplus

Speech is the package's synthetic clips. Exits with 1 if anything that must not happen did.
"""

import argparse
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from edge_vp import build
from edge_vp.demo import CLIPS
from tests.support.broker import Received
from tests.support.node import EDGE_VP, memory_mb
from tests.support.site import KEY, REQUESTS, Site, running_site
from tests.support.speech import MEMBERS, STRANGERS, pause, sentence, visit
from tests.support.waiting import wait_until
from tools.door_controller import Attempt, authentic

RECOVERY_LIMIT_S = 5.0
MEMORY_GROWTH_LIMIT_MB = 5.0
EVENT_EXPIRY_S = 3
ATTEMPTS = 5
SECONDS_BETWEEN_VISITS = 20
ANYONE = (*MEMBERS, *STRANGERS)


@dataclass
class Findings:
    violations: list[str] = field(default_factory=list)
    recovery_s: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    counts: Counter[str] = field(default_factory=Counter)
    memory_mb: list[float] = field(default_factory=list)
    open_files: list[int] = field(default_factory=list)
    heard_s: float = 0.0

    def expect(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.violations.append(otherwise)


class Soak:
    """Each fault method returns when its fault has ended."""

    def __init__(self, site: Site, full: bytes, without_john: bytes, paper: bytes, seed: int) -> None:
        self.site = site
        self.findings = Findings()
        self._full, self._without_john, self._paper = full, without_john, paper
        self._random = random.Random(seed)
        self._may_be_granted: dict[str, str] = {}
        self._responses: Counter[str] = Counter()
        self._last_grant = b""
        self._thawed_at = float("-inf")
        self._wall_minus_monotonic = time.time() - time.monotonic()
        self.faults: list[Callable[[], None]] = [
            *(self.microphone_unplugged, self.microphone_stalled, self.microphone_zeros, self.capture_killed),
            *(self.broker_restarted, self.broker_frozen, self.login_refused),
            *(self.bundle_damaged, self.bundle_missing, self.bundle_unreadable, self.bundle_too_new),
            *(self.recording_played_back, self.phrase_not_said, self.guesser_locked_out),
            *(self.paper_bundle, self.person_removed, self.reload_signal),
            *(self.request_flood, self.bad_requests, self.stranger_at_the_door, self.false_claim),
            *(self.forged_response, self.daemon_paused),
        ]

    def run(self, hours: float, fault_count: int) -> Findings:
        self.member_at_the_door()
        for number in range(fault_count):
            if number % len(self.faults) == 0:
                self._random.shuffle(self.faults)
            self.fast_forward(3600 * hours * (number + 1) / fault_count)
            fault = self.faults[number % len(self.faults)]
            fault()
            self.findings.recovery_s[fault.__name__].append(self.recovery_time())
            self.site.status(lambda status: not status["verify"]["listening"])
            self._clear_lockout()
            if number % 10 == 9:
                self.member_at_the_door()
                print(f"{number + 1} faults, {self.findings.heard_s / 3600:.1f} h", file=sys.stderr, flush=True)
            self.site.settle()
            self.audit()
        self.findings.heard_s = self.site.status()["heard_s"]
        self.findings.expect(self.site.node.stop() == 0, "the daemon did not end cleanly")
        self.findings.expect("Traceback" not in self.site.node.log, "the log has a traceback")
        return self.findings

    def fast_forward(self, until_s: float) -> None:
        """Ordinary life: mostly room noise, and a visitor now and then."""
        site, since = self.site, time.monotonic()
        self.findings.heard_s = site.status()["heard_s"]
        count = max(1, round((until_s - self.findings.heard_s) / SECONDS_BETWEEN_VISITS + 0.5))
        voices = self._random.choices(ANYONE, k=count)
        for voice in voices:
            speech = sentence(voice, self._random.randint(1, 3))
            site.microphone.say(speech)
            site.microphone.say(pause(SECONDS_BETWEEN_VISITS)[len(speech) :])
        site.hear()
        named = Counter(filter(None, (message.json["speaker"] for message in site.observer.on("/event", since))))
        spoke = Counter(voice for voice in voices if voice in MEMBERS)
        self.findings.counts["member visits"] += spoke.total()
        self.findings.counts["member visits named"] += (named & spoke).total()
        self.findings.counts["stranger visits"] += count - spoke.total()
        self.findings.counts["names beyond the visits made"] += (named - spoke).total()

    def recovery_time(self) -> float:
        """Until a subscriber sees that the node is online, hears new audio and answers requests."""
        site, ended = self.site, time.monotonic()
        heard_s = site.status(lambda status: status["state"] == "online")["heard_s"]
        site.status(lambda status: status["state"] == "online" and status["heard_s"] > heard_s)

        def answers() -> bool:
            asked = time.monotonic()
            site.request(ping=True)
            time.sleep(0.1)
            return bool(site.observer.on("response/verify", asked))

        wait_until(answers, "an answer")
        wait_until(lambda: site.observer.on("/availability")[-1].payload == b"online", "availability")
        return time.monotonic() - ended

    def audit(self) -> None:
        """Check all that was published since the last audit, as a careful subscriber would."""
        site, findings = self.site, self.findings
        availability = site.observer.on("/availability")[-1:]
        messages, site.observer.messages = site.observer.messages, availability
        for message in messages:
            if message.topic.endswith("/event"):
                self._audit_event(message)
            elif message.topic.endswith("response/verify") and authentic(KEY, message.topic, message.payload):
                self._audit_response(message)
        findings.memory_mb.append(memory_mb(site.node.process.pid))
        findings.open_files.append(site.node.open_files)
        findings.expect(len(site.node.capture_pids) == 1, "a capture process was left behind")

    def _audit_event(self, message: Received) -> None:
        self.findings.counts["events"] += 1
        self.findings.expect(authentic(KEY, message.topic, message.payload), "an event was not signed")
        received = datetime.fromtimestamp(message.at + self._wall_minus_monotonic, UTC)
        if received > datetime.fromisoformat(message.json["expires_at"]):
            # Only what was already inside a frozen broker may come late, and expires_at then gives it away.
            self.findings.counts["events refused by expires_at"] += 1
            self.findings.expect(abs(message.at - self._thawed_at) < 2, "a stale event was delivered")

    def _audit_response(self, message: Received) -> None:
        response = message.json
        self._responses[response["transaction"]] += 1
        self.findings.expect(self._responses[response["transaction"]] == 1, "a request got two responses")
        self.findings.counts["grants" if response["granted"] else "denials"] += 1
        if response["granted"]:
            self._last_grant = message.payload
            allowed = self._may_be_granted.get(response["transaction"])
            self.findings.expect(allowed == response["speaker"], f"wrongly granted: {response}")

    def member_at_the_door(self) -> None:
        """There are few clips, and each is granted once. Removing John makes the node forget his."""
        self._remove_john()
        self._restore_bundle()
        response = self.site.verify("john", speaker="john")
        self._may_be_granted[response["transaction"]] = "john"
        self.findings.expect(response["granted"], f"a member was denied: {response}")

    def _interrupt_a_member(self, begin: Callable[[], object], voice: str = "lj") -> None:
        """A fault during a window must deny, although a member goes on to say something new."""
        transaction = self.site.listen(timeout_s=6)
        begin()
        self.site.microphone.say(visit(voice))
        self.site.response(transaction)
        self.site.microphone.hush()

    def _expect_reason(self, response: dict, reason: str) -> None:
        self.findings.expect(response["reason"] == reason, f"expected {reason}: {response}")

    def microphone_unplugged(self) -> None:
        self._interrupt_a_member(self.site.microphone.unplug)
        time.sleep(self._random.uniform(0, 3))
        self.site.microphone.plug()

    def microphone_stalled(self) -> None:
        self._interrupt_a_member(lambda: setattr(self.site.microphone, "stalled", True))
        self.site.microphone.stalled = False

    def microphone_zeros(self) -> None:
        since = time.monotonic()
        self.site.microphone.zeros = True
        self.site.wait_for("offline", since)
        self.site.microphone.zeros = False

    def capture_killed(self) -> None:
        """An overflow, or a crash in the sound library, ends the capture process in this way."""
        self._interrupt_a_member(lambda: os.kill(self.site.node.capture_pids[0], signal.SIGKILL))

    def _outage(self, begin: Callable[[], None], end: Callable[[], None]) -> None:
        """Members keep talking through it, for longer than their events stay valid."""
        begin()
        for voice in MEMBERS:
            self.site.microphone.say(visit(voice))
        self.site.microphone.hurry()
        time.sleep(EVENT_EXPIRY_S + self._random.uniform(0.5, 1.5))
        end()

    def broker_restarted(self) -> None:
        self._outage(self.site.broker.stop, self.site.broker.start)

    def broker_frozen(self) -> None:
        self._outage(self.site.broker.freeze, self.site.broker.thaw)
        self._thawed_at = time.monotonic()

    def login_refused(self) -> None:
        def restart(settings: str) -> None:
            self.site.broker.stop()
            self.site.broker.configure(settings)
            self.site.broker.start()

        self._outage(lambda: restart("allow_anonymous false"), lambda: restart("allow_anonymous true"))

    def _without_a_bundle(self, spoil: Callable[[], object]) -> None:
        since = time.monotonic()
        self._interrupt_a_member(spoil)
        self.site.wait_for("offline", since)
        self._expect_reason(self.site.response(self.site.request(speaker="lj")), "no_bundle")
        self.findings.expect(not self.site.hear("lj"), "the old bundle served on")
        self._restore_bundle()

    def bundle_damaged(self) -> None:
        self._without_a_bundle(lambda: self.site.replace_bundle(self._full[: self._random.randrange(len(self._full))]))

    def bundle_missing(self) -> None:
        self._without_a_bundle((self.site.folder / "home.evp").unlink)

    def bundle_unreadable(self) -> None:
        """A link to itself, since a mode would not stop a soak that runs as root."""
        link = self.site.folder / "link"
        link.symlink_to("home.evp")
        self._without_a_bundle(lambda: link.replace(self.site.folder / "home.evp"))

    def bundle_too_new(self) -> None:
        self._without_a_bundle(lambda: self.site.replace_bundle(self._full[:8] + b"\xff" + self._full[9:]))

    def paper_bundle(self) -> None:
        self.site.replace_bundle(self._paper)
        self.site.status(lambda status: "paper" in (status["verify"]["remedy"] or ""))
        self._expect_reason(self.site.response(self.site.request(speaker="lj")), "no_bundle")
        self._restore_bundle()

    def person_removed(self) -> None:
        self._remove_john()
        self._restore_bundle()  # so his clip is new again, and only the removal can keep him out
        self._interrupt_a_member(lambda: self.site.replace_bundle(self._without_john), "john")
        named = [event["speaker"] for event in self.site.hear("john")]
        self.findings.expect("john" not in named, "a removed person was named")
        self._expect_reason(self.site.response(self.site.request(speaker="john")), "unknown_speaker")
        self.site.verify("john", timeout_s=5)
        self._restore_bundle()

    def _remove_john(self) -> None:
        self._serve(self._without_john)

    def _restore_bundle(self) -> None:
        self._serve(self._full)

    def _serve(self, bundle: bytes) -> None:
        reloads, path = self.site.status()["reloads"], self.site.folder / "home.evp"
        if path.is_symlink():
            path.unlink()
        self.site.replace_bundle(bundle)
        self.site.status(lambda status: status["reloads"] > reloads and not status["reloading"])

    def recording_played_back(self) -> None:
        self.member_at_the_door()
        self.site.settle()
        gain = self._random.uniform(0.3, 1)
        self._expect_reason(self.site.verify("john", gain * visit("john"), timeout_s=6), "replayed")

    def phrase_not_said(self) -> None:
        phrase = "".join(self._random.choices("0123456789", k=5))
        self._expect_reason(self.site.verify("lj", phrase=phrase, timeout_s=8), "wrong_phrase")

    def guesser_locked_out(self) -> None:
        """A member still gets in, and that does not clear the guesser's count."""
        for _ in range(ATTEMPTS):
            self.site.response(self.site.request(speaker="cori", timeout_s=0.1))
        self.member_at_the_door()
        self._expect_reason(self.site.response(self.site.request(speaker="cori")), "locked_out")

    def _clear_lockout(self) -> None:
        subprocess.run([*EDGE_VP, "lockout", "--clear", "-c", self.site.node.config], check=True, capture_output=True)

    def reload_signal(self) -> None:
        self._interrupt_a_member(lambda: self.site.node.process.send_signal(signal.SIGHUP))

    def request_flood(self) -> None:
        for _ in range(1000):
            self.site.request(timeout_s=0.1)

    def bad_requests(self) -> None:
        self.site.observer.publish(REQUESTS, {"transaction": "retained"}, retain=True)
        self.site.observer.publish(REQUESTS, self._random.randbytes(100))
        self.site.observer.publish(REQUESTS, b'{"transaction": "large"}' + b" " * 1_000_000)
        self.site.request(speakr="john")
        self.site.microphone.say(sentence("lj"))
        self.site.microphone.wait_until_said()

    def stranger_at_the_door(self) -> None:
        self.site.verify(self._random.choice(STRANGERS), timeout_s=5)

    def false_claim(self) -> None:
        voice, claim = self._random.sample(MEMBERS, 2)
        self.site.verify(voice, speaker=claim, timeout_s=5)

    def forged_response(self) -> None:
        attempt = Attempt("door", KEY, None, 5)
        self.audit()
        genuine = authentic(KEY, attempt.response_topic, self._last_grant)
        assert genuine
        fresh = json.loads(attempt.request)["transaction"].encode()
        for payload in (self._last_grant, self._last_grant.replace(genuine["transaction"].encode(), fresh)):
            attempt.consider(payload)
        self.findings.expect(attempt.admitted is None, "the door controller accepted a replay or a forgery")

    def daemon_paused(self) -> None:
        """As when the machine swaps. The member speaks before the request, so must not be let in."""
        self.site.node.process.send_signal(signal.SIGSTOP)
        self.site.microphone.say(sentence("lj", 2))
        self.site.microphone.wait_until_said()
        self.site.request(timeout_s=0.5)
        self.site.node.process.send_signal(signal.SIGCONT)


def soak(folder: Path, hours: float, faults: int, seed: int = 0, network: str | None = None) -> Findings:
    full, without_john, paper = (folder / f"{name}.evp" for name in ("full", "smaller", "paper"))
    build(CLIPS / "voices", full, network=network)
    build(shutil.copytree(CLIPS / "voices", folder / "two", ignore=lambda *_: ["john"]), without_john, network=network)
    build(CLIPS / "voices", paper, profile="paper")
    settings = {
        "audio": {"device": "testmic", "zeros_timeout_s": 0.5},
        "event_expiry_s": EVENT_EXPIRY_S,
        "verify": {"attempts": ATTEMPTS, "lockout_s": 600},
    }
    with running_site(folder, full, **settings) as site:
        return Soak(site, full.read_bytes(), without_john.read_bytes(), paper.read_bytes(), seed).run(hours, faults)


def trend(samples: list[float]) -> tuple[float, float]:
    """Medians of the second and the last quarter. In the first, each kind of fault allocates for the first time."""
    quarter = max(1, len(samples) // 4)
    return statistics.median(samples[quarter : 2 * quarter] or samples), statistics.median(samples[-quarter:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--network", help="build the bundles with this network: campplus, or an ONNX file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        findings = soak(Path(folder), options.hours, options.faults, options.seed, options.network)

    print("| fault | times | slowest recovery, s |\n|---|---|---|")
    for name, times in sorted(findings.recovery_s.items()):
        print(f"| {name.replace('_', ' ')} | {len(times)} | {max(times):.1f} |")
        findings.expect(max(times) <= RECOVERY_LIMIT_S, f"slow recovery from {name}")
    print(f"\naudio heard: {findings.heard_s / 3600:.1f} h")
    for name, count in findings.counts.items():
        print(f"{name}: {count}")
    memory, files = trend(findings.memory_mb), trend(list(findings.open_files))
    print(
        f"resident memory: {memory[0]:.1f} MB early, {memory[1]:.1f} MB late, {max(findings.memory_mb):.1f} MB at most"
    )
    print(f"open files: {files[0]:g} early, {files[1]:g} late")
    findings.expect(memory[1] - memory[0] <= MEMORY_GROWTH_LIMIT_MB, "memory grew")
    findings.expect(files[1] <= files[0], "open files grew")
    print("\n".join(f"FAILED: {violation}" for violation in findings.violations) or "passed")
    sys.exit(bool(findings.violations))


if __name__ == "__main__":
    main()
