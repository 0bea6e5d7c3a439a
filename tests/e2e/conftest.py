import os
from pathlib import Path

import pytest
from driver import PROGRAM, Driver


@pytest.fixture(scope="session", autouse=True)
def quick_compilation(tmp_path_factory):
    """Suites run side by side, so no core is free to step on TinyCC's code while the system compiler works."""
    os.environ.setdefault("WAVESMITH_CACHE", str(tmp_path_factory.mktemp("cache")))
    os.environ.setdefault("WAVESMITH_CC", str(Path(__file__).with_name("quick_cc")))
    os.environ.setdefault("WAVESMITH_TCC_UPDATES", "1e6")


@pytest.fixture
def compiling_as_users_do(monkeypatch):
    for name in "WAVESMITH_CC", "WAVESMITH_TCC_UPDATES":
        monkeypatch.delenv(name)


@pytest.fixture
def ws(tmp_path):
    return Driver(tmp_path)


@pytest.fixture
def gpu(monkeypatch):
    """The cuda back end runs on the shim, unless the program was carried to a GPU without it."""
    if (PROGRAM.parent / "shim").is_dir():
        monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAM.parent / "shim"))
        monkeypatch.setenv("WAVESMITH_NVRTC", "libcuda.so.1")
