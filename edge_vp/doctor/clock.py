"""Whether the wall clock, from which events get their `time` and `expires_at`, can be trusted."""

import ctypes
import os
import time
from datetime import datetime
from pathlib import Path

from edge_vp.doctor.finding import Finding

_TIME_ERROR = 5
_TIMEX_BYTES = 512
_SLACK_S = 3600
_FIX = "connect to a network and run `sudo timedatectl set-ntp true`; until then subscribers may misjudge expires_at"


def check_clock(bundle: Path | None) -> Finding:
    now = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    if bundle and os.access(bundle, os.F_OK) and time.time() < bundle.stat().st_mtime - _SLACK_S:
        return Finding("clock", "failed", f"{now} is earlier than when the bundle was written", _FIX)
    # With all fields zero, adjtimex only reports. It answers for timesyncd, chrony and ntpd alike.
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    if state in (-1, _TIME_ERROR):
        return Finding("clock", "warning", f"{now}, not known to be synchronised", _FIX)
    return Finding("clock", "ok", f"{now}, synchronised")
