import os
from pathlib import Path

import pytest
import torch

from vlnlib import loaded
from vlnlib.datasets import load_dataset
from vlnlib.extras.rivals import speaking
from vlnlib.files import data_root
from vlnlib.registry import PLUGS, REGISTRIES, users_entries

torch.set_num_threads(1)
REAL_DATA = data_root()


def pytest_collection():
    """From here on there is no real data, for imports, fixtures and subprocesses alike."""
    os.environ["VLN_DATA"] = str(Path(__file__).with_name("no data"))


@pytest.fixture(autouse=True)
def data(request, tmp_path, monkeypatch):
    """Only a test that is marked `real_data` gets the data."""
    marked = request.node.get_closest_marker("real_data")
    monkeypatch.setenv("VLN_DATA", str(REAL_DATA if marked else tmp_path / "no data"))
    yield
    speaking._load.cache_clear()  # a speaker holds its buildings, whatever the data root


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test has an empty cache."""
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


@pytest.fixture(autouse=True)
def scaffolding(monkeypatch):
    """A test's spies and stand-ins are no edits of the library, and leave the runs' keys alone."""
    monkeypatch.setattr(loaded, "patches", dict)


@pytest.fixture(autouse=True, scope="session")
def the_library_never_patches_itself():
    """Its runs would then be taken for those of edited code."""
    yield
    assert not loaded.patches()


def pytest_runtest_setup(item):
    needs_data = item.get_closest_marker("real_data") and not os.environ.get("CI")
    if needs_data and not all((REAL_DATA / part).is_dir() for part in ("r2r", "streets")):
        pytest.skip("needs the real data: python -m vlnlib data fetch")


@pytest.fixture
def town():
    return load_dataset("town")


@pytest.fixture
def houses():
    return load_dataset("houses")
