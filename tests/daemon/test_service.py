"""Life under systemd: the unit, notifications, the kernel cache and the log."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from edge_vp.daemon import logs
from tests.support.alsa import FifoMicrophone
from tests.support.node import Node

UNIT = Path(__file__).parents[2] / "systemd/edge-vp.service"
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs Debian's systemd package")


@needs_systemd
def test_the_unit_is_valid(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/edge-vp/bin/edge-vp", sys.executable))
    check = subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True)
    assert (check.returncode, check.stderr) == (0, "")


@needs_systemd
def test_the_unit_is_confined():
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT]
    check = subprocess.run(command, capture_output=True, text=True)
    assert check.returncode == 0, check.stdout


def test_systemd_hears_of_readiness_a_late_microphone_and_stopping(tmp_path, household):
    def wait_for(start: str) -> None:
        for _ in range(1000):
            if manager.recv(4096).decode().startswith(start):
                return
        pytest.fail(f"no {start}")

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, FifoMicrophone(tmp_path) as microphone:
        manager.bind(f"\0edge-vp-test-{os.getpid()}")
        manager.settimeout(300)
        microphone.unplug()
        environment = microphone.environment | {
            "NOTIFY_SOCKET": f"@edge-vp-test-{os.getpid()}",
            "WATCHDOG_USEC": "300000",
        }
        audio = {"device": "testmic", "wait_at_start_s": 0}
        with Node(tmp_path, environment | {"JOURNAL_STREAM": "1:1"}, bundle=str(household), audio=audio) as node:
            assert manager.recv(4096) == b"READY=1"
            manager.settimeout(30)
            wait_for("STATUS=no free microphone")
            wait_for("WATCHDOG=1")
            microphone.plug()
            wait_for("STATUS=online")
            wait_for("WATCHDOG=1")
            node.process.send_signal(signal.SIGTERM)
            wait_for("STOPPING=1")
            assert node.process.wait(30) == 0
    assert node.log.startswith("<4>no free microphone")


KERNEL = """
from edge_vp.daemon.kernel_cache import ensure_writable_cache
ensure_writable_cache()
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

print(double(21), "cached" if double.stats.cache_hits else "compiled")
"""


def run_kernel(folder: Path, *wrapper: str) -> str:
    script = folder / "kernel.py"
    if not script.exists():
        script.write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.check_output([*wrapper, sys.executable, script], env=environment, text=True).strip()


def test_a_read_only_cache_is_still_used(tmp_path):
    run_kernel(tmp_path)
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "cache"], check=True)
    without_privilege = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
    assert run_kernel(tmp_path, *without_privilege) == "42 cached"


def test_a_lasting_fault_writes_one_line_and_a_flood_is_capped(capsys, monkeypatch):
    monkeypatch.delenv("JOURNAL_STREAM", raising=False)
    logger = logging.Logger("test")
    logger.addHandler(logs.QuietHandler())
    for _ in range(1000):
        logger.warning("the broker\nis down")
    assert capsys.readouterr().err == "the broker is down\n"
    for number in range(1000):
        logger.info("request %d", number)
    assert len(capsys.readouterr().err.splitlines()) == logs.MAX_LINES_PER_PERIOD - 1
    monkeypatch.setattr(logs, "PERIOD_S", 0)
    logger.warning("the broker is down")
    assert capsys.readouterr().err == "the broker is down\n"
