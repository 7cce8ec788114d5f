import pytest

from benchmarks import runs
from vlnlib.errors import VLNError

STUDY = """
import time
from types import SimpleNamespace as Fields
import numpy as np

clock = [0]
time.process_time = lambda: clock[0]

def plan(names, profile, seeds):
    return seeds[0]

def get_runs(seed, **options):
    print("a report, which is no answer")
    clock[0] += SECONDS
    config, record = Fields(setting="streets", splits="ab"), {"cost": {"training_seconds": 1}}
    episodes = {"b": {"TC": np.array([0, 20.0 * seed])}}.get
    return [Fields(config=config, record=record, episodes=episodes)]
"""


def side(folder, seconds):
    """A stand-in for vlnlib, each of whose runs claims to take so many seconds."""
    (package := folder / "vlnlib").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "metrics.py").write_text("HEADLINE = {'streets': 'TC'}")
    (package / "study.py").write_text(STUDY.replace("SECONDS", seconds))
    return folder


def test_each_side_runs_its_own_code_and_the_rates_are_as_by_hand(tmp_path):
    sides = {"released": side(tmp_path / "a", "60"), "vlnlib": side(tmp_path / "b", "40")}
    rows = runs.compare(sides, "arc", "study")
    assert [(row["runs a core-hour"], row["ratio"], row["mean score"]) for row in rows] == [
        (60, "1.00", 10),
        (90, "1.50", 10),
    ]


def test_a_side_that_fails_or_a_missing_commit_is_named(tmp_path):
    with pytest.raises(VLNError, match="arc failed on the released side"):
        runs.compare({"released": side(tmp_path, "1 / 0")}, "arc", "study")
    with pytest.raises(VLNError, match="a clone that has commit 0000000"):
        runs.export("0000000", tmp_path / "released")
