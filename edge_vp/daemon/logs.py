"""Logs for journald that stay small however long a fault lasts, to spare the SD card."""

import logging
import math
import os
import sys
import time

PERIOD_S = 600
MAX_LINES_PER_PERIOD = 200
MAX_REFUSALS_PER_PERIOD = 2000
_SYSLOG_PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}

# Each has its own allowance, so that no flood can hide who was let in.
ATTEMPTS = logging.getLogger("edge_vp.verify.attempts")
REFUSALS = logging.getLogger("edge_vp.verify.refusals")


class QuietHandler(logging.Handler):
    """Writes a warning or error once a period, and a bounded number of lines in all."""

    def __init__(self, max_lines: float = MAX_LINES_PER_PERIOD) -> None:
        super().__init__()
        self._max_lines = max_lines
        self._to_journal = "JOURNAL_STREAM" in os.environ
        self._period_start = time.monotonic()
        self._lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self._period_start > PERIOD_S:
            self._period_start, self._lines = time.monotonic(), []
        line = " ".join(record.getMessage().splitlines())
        if len(self._lines) >= self._max_lines or (record.levelno > logging.INFO and line in self._lines):
            return
        self._lines.append(line)
        if len(self._lines) == self._max_lines:
            line += " (too many such lines; they pause for up to ten minutes)"
        prefix = f"<{_SYSLOG_PRIORITIES.get(record.levelno, 6)}>" if self._to_journal else ""
        try:
            print(prefix + line, file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def start_logging() -> None:
    everything_else = logging.getLogger("edge_vp")
    allowances = {ATTEMPTS: math.inf, REFUSALS: MAX_REFUSALS_PER_PERIOD, everything_else: MAX_LINES_PER_PERIOD}
    for logger, max_lines in allowances.items():
        logger.handlers = [QuietHandler(max_lines)]
        logger.setLevel(logging.INFO)
        logger.propagate = False
