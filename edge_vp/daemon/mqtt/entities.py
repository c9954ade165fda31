"""Keeping Home Assistant's entities in step with the bundle."""

import hashlib
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from edge_vp.config.settings import Config
from edge_vp.daemon.mqtt.home_assistant import discovery
from edge_vp.daemon.mqtt.link import Link
from edge_vp.storage import write_atomically

MAX_PEOPLE = 200

log = logging.getLogger(__name__)


def person_id(name: str) -> str:
    """For topics and identifiers, which cannot hold every name."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]


class Entities:
    """A state file lists who was announced, so that someone removed while the daemon was stopped goes too."""

    def __init__(self, config: Config, link: Link, prefix: str) -> None:
        self._config = config
        self._link = link
        self._prefix = prefix
        self._path = config.state_file("announced")
        self._people: dict[str, str] | None = None
        self._stored: set[str] = set()
        with suppress(OSError):
            self._stored = set(re.findall("[0-9a-f]{12}", self._path.read_text("ascii", "ignore")))
        self._ever = set(self._stored)
        self._announce({}, set())  # so that Home Assistant can show the problem if no bundle loads

    def enroll(self, names: Sequence[str]) -> None:
        if len(names) > MAX_PEOPLE:
            log.warning("with over %d people, Home Assistant gets no entities for each of them", MAX_PEOPLE)
            names = ()
        self._people = {person_id(name): name for name in names}
        self._ever |= self._people.keys()
        self._store(self._stored | self._people.keys())
        gone = self._ever - self._people.keys()
        self._announce(self._people, gone)
        for identifier in gone:
            self._link.retain(f"person/{identifier}", b"")

    def follow(self, events: Sequence[dict[str, Any]]) -> None:
        """Call at each step of the loop."""
        for event in events:
            if event["speaker"] and (identifier := person_id(event["speaker"])) in (self._people or ()):
                state = {field: event[field] for field in ("speaker", "source", "time")}
                self._link.retain(f"person/{identifier}", msgspec.json.encode(state))
        if self._people is not None and len(self._stored) > len(self._people) and self._link.settled:
            self._store(set(self._people))

    def _announce(self, people: dict[str, str], gone: set[str]) -> None:
        topic, payload = discovery(self._config, self._prefix, people, gone)
        self._link.retain_at(topic, msgspec.json.encode(payload))

    def _store(self, identifiers: set[str]) -> None:
        if identifiers != self._stored:
            self._stored = identifiers
            with suppress(OSError):  # the lockout reports a state folder that cannot be written
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(self._path, "\n".join(sorted(identifiers)).encode())
