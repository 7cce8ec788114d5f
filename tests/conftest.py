import os

import pytest
import torch

from vlnlib.datasets import load_dataset
from vlnlib.files import data_root
from vlnlib.registry import PLUGS, REGISTRIES, users_entries

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test has an empty cache. The real data stays where it is."""
    monkeypatch.setenv("VLN_DATA", str(data_root()))
    monkeypatch.setenv("VLN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("VLN_QUIET", raising=False)
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def declarations(monkeypatch):
    """What a test declares, or names with --plug, is gone after it."""
    monkeypatch.setenv(PLUGS, "")
    before = users_entries()
    yield
    for kind, name in users_entries().keys() - before.keys():
        del REGISTRIES[kind].entries[name]


def pytest_runtest_setup(item):
    needs_data = item.get_closest_marker("real_data") and not os.environ.get("CI")
    if needs_data and not all((data_root() / part).is_dir() for part in ("r2r", "streets")):
        pytest.skip("needs the real data: python -m vlnlib data fetch")


@pytest.fixture
def town():
    return load_dataset("town")


@pytest.fixture
def houses():
    return load_dataset("houses")
