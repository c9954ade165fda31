import random
from types import SimpleNamespace

import pytest

from edge_vp.config.settings import VerifySettings
from edge_vp.daemon.verify import lockout as module
from edge_vp.daemon.verify.lockout import Lockout

SETTINGS = VerifySettings(attempts=3, lockout_s=30, max_lockout_s=100)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def restart(tmp_path):
    return lambda: Lockout(tmp_path / "door.lockout", SETTINGS)


def fail(lockout: Lockout, claim: str | None = None) -> float:
    assert lockout.begin(claim)
    lockout.deny(claim)
    return lockout.remaining_s(claim)


def succeed(lockout: Lockout, claim: str | None) -> None:
    assert lockout.begin(claim)
    lockout.grant(claim)


def test_lockouts_double_up_to_the_limit_for_that_claim_alone(restart):
    lockout = restart()
    assert [fail(lockout, "lj") for _ in range(6)] == [0, 0, 30, 60, 100, 100]
    assert [lockout.remaining_s(claim) for claim in ("john", None, "no claim", "everyone")] == [0] * 4


@pytest.mark.parametrize("claim", ["lj", None])
def test_a_grant_clears_its_own_count_and_no_other(restart, claim):
    lockout = restart()
    for each in (claim, claim, "john", "john"):
        fail(lockout, each)
    succeed(lockout, claim)
    assert fail(restart(), claim) == 0
    assert fail(restart(), "john") == 30


def test_a_grant_without_a_claim_leaves_an_earlier_guessers_count(restart, clock):
    lockout = restart()
    fail(lockout), fail(lockout)
    clock.now += module.RETRY_S
    succeed(lockout, None)
    assert fail(lockout) == 30


def guesses_in_a_day(path, clock, names: int, choose) -> int:
    lockout, claims, end, guesses = Lockout(path, VerifySettings()), [*map(str, range(names))], clock.now + 86_400, 0
    while clock.now < end:
        lockout.poll()
        if free := [claim for claim in claims if not lockout.remaining_s(claim)]:
            fail(lockout, choose(free))
            guesses += 1
        clock.now += 15
    return guesses


@pytest.mark.parametrize("choose", [min, random.Random(0).choice])
def test_changing_the_claim_buys_few_extra_guesses(tmp_path, clock, choose):
    assert 30 <= guesses_in_a_day(tmp_path / "one", clock, 1, choose) <= 36
    assert guesses_in_a_day(tmp_path / "many", clock, 20, choose) <= 60


def test_occasional_slips_never_add_up(restart, clock):
    lockout = restart()
    for _ in range(10):
        assert fail(lockout) == 0
        clock.now += module.FORGIVE_S
        lockout.poll()


def test_a_restart_keeps_the_count_and_the_lockout(restart):
    assert [fail(restart()) for _ in range(3)] == [0, 0, 30]
    assert restart().remaining_s(None) == 30


def test_cutting_the_power_during_attempts_gains_nothing(restart):
    for _ in range(3):
        restart().begin("lj")
    assert restart().remaining_s("lj") == 30


def test_a_lockout_that_was_served_is_not_imposed_again(restart, clock):
    lockout = restart()
    for _ in range(3):
        fail(lockout)
    clock.now += 31
    lockout.poll()
    assert restart().remaining_s(None) == 0
    assert fail(restart()) == 60


def test_a_removed_person_is_forgotten(tmp_path, restart):
    lockout = restart()
    for claim in ("john", "john", "john", "lj"):
        fail(lockout, claim)
    lockout.keep_only(["lj"])
    assert (tmp_path / "door.lockout").read_text() == '{"denials":{"claim lj":1},"lockouts_s":{}}'


def test_the_record_of_version_0_1_keeps_its_count_and_lockout(tmp_path, restart):
    (tmp_path / "door.lockout").write_text('{"failures":4,"locked":true}')
    assert restart().remaining_s("lj") == 60
    (tmp_path / "door.lockout").write_text('{"failures":2,"locked":false}')
    assert restart().remaining_s(None) == 0
    assert fail(restart()) == 30


@pytest.mark.parametrize("content", [b"", b"{}", b"\0" * 30, b'{"\xff":1}', b'{"failures": -9, "locked": false}'])
def test_a_damaged_record_locks(tmp_path, restart, content):
    (tmp_path / "door.lockout").write_bytes(content)
    assert restart().remaining_s("lj") == 30


def test_an_attempt_that_cannot_be_stored_is_refused(tmp_path):
    lockout = Lockout(tmp_path / "state" / "door.lockout", SETTINGS)
    (tmp_path / "state").touch()
    assert not lockout.begin(None)
