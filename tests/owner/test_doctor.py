import os
import shutil
import time
from pathlib import Path

import pytest

from edge_vp.config.sources import listen
from edge_vp.doctor.sound import check_sound
from tests.owner.helpers import plug_in, report, run
from tests.support.alsa import ROOM_NOISE
from tests.support.broker import Broker, write_passwords
from tests.support.speech import visit


def configure(extra="latency_budget_ms: 10000"):
    Path("config.yaml").write_text(f"node: door\nbundle: home.evp\naudio: {{device: testmic}}\n{extra}\n")


def examine(status):
    outcome = report("doctor", status=status)
    assert outcome["ok"] == (status == 0)
    assert all(check["fix"] for check in outcome["checks"] if check["status"] in ("warning", "failed"))
    return {check["check"]: check for check in outcome["checks"]}


@pytest.fixture
def login(tmp_path):
    passwords = write_passwords(tmp_path / "passwords", {"door": "secret"})
    with Broker(tmp_path, f"password_file {passwords}") as broker:
        yield f"mqtt: {{port: {broker.port}, username: door, password_file: password}}"


def test_a_sound_device_passes_and_gives_its_figures(home, login):
    configure(f"latency_budget_ms: 10000\n{login}")
    Path("password").write_text("secret\n")
    plug_in(visit("john"))
    checks = examine(0)
    assert {check["status"] for name, check in checks.items() if name != "clock"} == {"ok"}
    (device,) = [one for one in checks["microphones"]["figures"]["devices"] if one["name"] == "testmic"]
    assert 16000 in device["rates"]
    assert checks["noise"]["figures"]["noise_db"] == pytest.approx(-60, abs=2)
    assert checks["latency"]["figures"]["decisions"] >= 15
    assert checks["speed"]["figures"]["attempt_cpu_ms"] > 0


def test_every_fault_is_found_in_one_run(home, login):
    configure(f"latency_budget_ms: 0.001\n{login}")
    Path("password").write_text("wrong\n")
    shutil.copytree(home.voices.root / "john", home.voices.root / "lodger")
    home.bundle.chmod(0o666)
    os.utime(home.bundle, (time.time() + 86_400,) * 2)
    checks = examine(1)
    for name, status, text in [
        ("level", "failed", "systemctl stop edge-vp"),
        ("broker", "failed", "refused the login"),
        ("bundle", "warning", "chmod 600"),
        ("voices", "warning", "lodger"),
        ("latency", "failed", "raise latency_budget_ms"),
        ("clock", "failed", "earlier than"),
    ]:
        assert checks[name]["status"] == status
        assert text in f"{checks[name]['detail']} {checks[name]['fix']}"


def test_a_broken_configuration_still_lists_the_microphones():
    configure("'[b]nod': 1")
    plug_in()
    result = run("doctor")
    assert result.exit_code == 1
    assert all(text in result.stdout for text in ("unknown setting '[b]nod'", "testmic", "Fix: "))


def test_a_new_device_is_told_what_it_lacks():
    checks = examine(1)
    assert [checks[name]["status"] for name in ("configuration", "bundle", "speed")] == ["warning", "failed", "skipped"]


@pytest.mark.parametrize(
    ("gain", "noise", "statuses", "text"),
    [
        (0, 0, ["failed", "skipped"], "only zeros"),
        (0, ROOM_NOISE, ["warning", "ok"], "no sentence"),
        (0, 0.05, ["warning", "warning"], "no sentence"),
        (60, ROOM_NOISE, ["failed", "ok"], "clipped"),
        (0.01, 5e-5, ["warning", "ok"], "very quiet"),
        (1, 0.015, ["ok", "warning"], "speech at"),
        (1, 0.05, ["ok", "failed"], "speech at"),
    ],
)
def test_level_and_noise(gain, noise, statuses, text):
    plug_in(gain * visit("john"), noise=noise)
    level, room = check_sound(listen(None, device="testmic"), 6, lambda: None)
    assert [level.status, room.status] == statuses
    assert text in level.detail
