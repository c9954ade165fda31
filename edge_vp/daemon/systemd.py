"""systemd's notification protocol: readiness, a status line and the watchdog."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    """Does nothing outside a service."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self.supervised = bool(address)
        self._address = "\0" + address[1:] if address.startswith("@") else address
        # A third of the timeout, so that one lost datagram is not fatal.
        self._interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6
        self._fed_at = float("-inf")

    def notify(self, message: str) -> None:
        if self.supervised:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, suppress(OSError):
                link.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)

    def feed_watchdog(self) -> None:
        if self._interval_s and (now := time.monotonic()) - self._fed_at >= self._interval_s:
            self._fed_at = now
            self.notify("WATCHDOG=1")
