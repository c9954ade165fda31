from types import SimpleNamespace

import pytest

from edge_vp.config.settings import VerifySettings
from edge_vp.daemon import lockout as module
from edge_vp.daemon.lockout import Lockout

SETTINGS = VerifySettings(attempts=3, lockout_s=30, max_lockout_s=100)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def restart(tmp_path):
    return lambda: Lockout(tmp_path / "door.lockout", SETTINGS)


def fail(lockout: Lockout) -> float:
    assert lockout.begin()
    lockout.deny()
    return lockout.remaining_s


def test_lockouts_double_up_to_the_limit_and_a_grant_clears_them(restart):
    lockout = restart()
    assert [fail(lockout) for _ in range(6)] == [0, 0, 30, 60, 100, 100]
    lockout.begin()
    lockout.grant()
    assert lockout.remaining_s == 0
    assert fail(restart()) == 0


def test_a_restart_keeps_the_count_and_the_lockout(restart):
    assert [fail(restart()) for _ in range(3)] == [0, 0, 30]
    assert restart().remaining_s == 30


def test_cutting_the_power_during_attempts_gains_nothing(restart):
    for _ in range(3):
        restart().begin()
    assert restart().remaining_s == 30


def test_a_lockout_that_was_served_is_not_imposed_again(restart, clock):
    lockout = restart()
    for _ in range(3):
        fail(lockout)
    clock.now += 31
    lockout.poll()
    assert restart().remaining_s == 0
    assert fail(restart()) == 60


@pytest.mark.parametrize("content", [b"", b"\0" * 30, b'{"failures": -9, "locked": false}'])
def test_a_damaged_record_locks(tmp_path, restart, content):
    (tmp_path / "door.lockout").write_bytes(content)
    assert restart().remaining_s == 30


def test_an_attempt_that_cannot_be_stored_is_refused(tmp_path):
    lockout = Lockout(tmp_path / "state" / "door.lockout", SETTINGS)
    (tmp_path / "state").touch()
    assert not lockout.begin()
