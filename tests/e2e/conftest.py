import os

import pytest
from driver import Driver


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.setdefault("WAVESMITH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def ws(tmp_path):
    return Driver(tmp_path)
