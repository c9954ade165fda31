"""Kernels under Ctrl-C, upgrades and power cuts."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from numba.core import event

import edge_vp.compute.kernel
from edge_vp.compute.kernel import kernel

CALLEE = """
from compute.kernel import kernel

@kernel()
def factor():
    return 2
"""
CALLER = """
from collections import namedtuple
from callee import factor
from compute.kernel import kernel

Box = namedtuple("Box", "value")

@kernel()
def scale(box):
    return factor() * box.value

print(scale(Box(21)), "cached" if scale.stats.cache_hits else "compiled")
"""


def run_caller(package):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package / "cache")}
    command = [sys.executable, "-B", "-c", "import caller"]
    return subprocess.check_output(command, cwd=package, env=environment, text=True).strip()


@pytest.fixture
def package(tmp_path):
    (tmp_path / "compute").mkdir()
    shutil.copy(edge_vp.compute.kernel.__file__, tmp_path / "compute")
    (tmp_path / "callee.py").write_text(CALLEE)
    (tmp_path / "caller.py").write_text(CALLER)
    assert run_caller(tmp_path) == "42 compiled"
    return tmp_path


def test_an_upgrade_reaches_callers_in_other_files(package):
    (package / "callee.py").write_text(CALLEE.replace("2", "3"))
    assert run_caller(package) == "63 compiled"
    assert run_caller(package) == "63 cached"


def test_an_upgrade_may_rename_the_class_of_an_argument(package):
    (package / "caller.py").write_text(CALLER.replace("Box", "Crate"))
    assert run_caller(package) == "42 compiled"


def test_a_cache_damaged_by_a_power_cut_is_rebuilt(package):
    for pattern, damage in [("*scale*.nbi", lambda _: b""), ("*scale*.nbc", lambda whole: whole[:100])]:
        (cached,) = package.rglob(pattern)
        cached.write_bytes(damage(cached.read_bytes()))
        assert run_caller(package) == "42 compiled"
    assert run_caller(package) == "42 cached"


def test_ctrl_c_inside_a_kernel_is_a_keyboard_interrupt():
    @kernel(cached=False)
    def work(x):
        return np.sort(x), -x

    def keep_working():
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
        while True:
            work(x)

    x = np.random.default_rng(0).random(10_000)
    work(x)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(20):
            with pytest.raises(KeyboardInterrupt):
                keep_working()
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_ctrl_c_waits_for_the_compiler():
    class Press(event.Listener):
        def on_start(self, _):
            signal.raise_signal(signal.SIGINT)

        def on_end(self, _):
            pass

    double = kernel(cached=False)(lambda x: 2 * x)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with event.install_listener("numba:compile", Press()), pytest.raises(KeyboardInterrupt):
            double(21)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(double.signatures) == 1
