"""Logs for journald that stay small however long a fault lasts, to spare the SD card."""

import logging
import os
import sys
import time

PERIOD_S = 600
MAX_LINES_PER_PERIOD = 200
_SYSLOG_PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class QuietHandler(logging.Handler):
    """Writes a warning or error once a period, and a bounded number of lines in all."""

    def __init__(self) -> None:
        super().__init__()
        self._to_journal = "JOURNAL_STREAM" in os.environ
        self._period_start = time.monotonic()
        self._lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self._period_start > PERIOD_S:
            self._period_start, self._lines = time.monotonic(), []
        line = " ".join(record.getMessage().splitlines())
        if len(self._lines) >= MAX_LINES_PER_PERIOD or (record.levelno > logging.INFO and line in self._lines):
            return
        self._lines.append(line)
        if len(self._lines) == MAX_LINES_PER_PERIOD:
            line += " (too many lines; the log pauses for up to ten minutes)"
        prefix = f"<{_SYSLOG_PRIORITIES.get(record.levelno, 6)}>" if self._to_journal else ""
        try:
            print(prefix + line, file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def start_logging() -> None:
    logger = logging.getLogger("edge_vp")
    logger.handlers = [QuietHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
