"""The installed package, used from an empty folder: its commands, and the manual's examples."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from functools import partial

import pandas as pd
import pytest

from tests.helpers import ROOT
from tests.test_notebooks import NOTEBOOKS, REFRESH


def run(*arguments, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(arguments, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The new environment borrows this one's dependencies, to save downloading them again."""
    env = tmp_path_factory.mktemp("env")
    venv.create(env, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", env / "bin/python"]
    run(sys.executable, "-m", "vlnlib", "notebooks", env / "class", "--wheel", cwd=ROOT)
    run(*pip, "install", "--no-deps", *env.glob("class/vlnlib-*-any.whl"), cwd=env)
    site = next(env.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return site


@pytest.fixture
def python(site, tmp_path):
    """Runs that environment's Python, which must never write to what is installed."""

    def installed():
        return {path: path.stat().st_mtime_ns for path in site.rglob("*") if path.is_file()}

    before = installed()
    yield partial(run, site.parents[2] / "bin/python", cwd=tmp_path)
    assert installed() == before


def test_the_wheel_works_outside_the_checkout(site, python, tmp_path):
    assert python("-c", "import vlnlib; print(vlnlib.__file__)").startswith(str(site))
    assert "arc-l2stop" in {
        row["experiment"] for row in json.loads(python("-m", "vlnlib", "results", "--json"))
    }
    python("-m", "vlnlib", "run", "--only", "02")
    assert (tmp_path / "out/quick/02_metrics.ipynb").exists()
    python("-m", "vlnlib", "notebooks", "mine")
    assert sorted(path.name for path in tmp_path.glob("mine/*.ipynb")) == [
        path.name for path in NOTEBOOKS
    ]
    assert len(list(tmp_path.glob("mine/assignments/*.ipynb"))) == 3


def test_the_book_is_built_with_no_data_and_its_tables_can_be_downloaded(
    python, tmp_path, monkeypatch, cache
):
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "no data"))
    python("-m", "vlnlib", "book", "--out", "book")
    assert not cache.exists()  # nothing was trained or fetched
    pages = tmp_path / "book/html"
    assert {path.stem for path in NOTEBOOKS} < {path.stem for path in pages.glob("*.html")}
    links = re.findall(r'href="([^"]+\.csv)"', (pages / "10_findings.html").read_text("utf-8"))
    assert links, REFRESH
    assert set(pd.read_csv(pages / links[0]).profile) == {"study"}


@pytest.fixture
def examples(python, tmp_path, monkeypatch):
    """A user's copies of the examples, on a machine without the real data."""
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "no data"))
    python("-m", "vlnlib", "notebooks", "mine")
    return tmp_path / "mine/docs/examples"


def numbers(printed, start):
    """The decimal numbers on the first line that starts with this pattern."""
    line = re.search(f"^{start}(.*)", printed, re.MULTILINE)[1]
    return [float(x) for x in re.findall(r"-?\d+\.\d+", line)]


def is_picture(path):
    return path.read_bytes().startswith(b"\x89PNG")


def test_the_transformer_learns_and_the_command_line_finds_its_runs(python, examples, tmp_path):
    printed = python(examples / "transformer.py")
    mine, _, _, *seeds = numbers(printed, "transformer ")
    assert len(seeds) == 2
    assert min(seeds) > numbers(printed, "street-random ")[0] + 10
    difference, low, high = numbers(printed, "Transformer minus ARC")
    assert difference == pytest.approx(mine - numbers(printed, "small-arc ")[0], abs=0.151)
    assert low < difference < high
    assert is_picture(tmp_path / "transformer.png")

    plugs = [word for file in sorted(examples.glob("*.py")) for word in ("--plug", file)]
    command = [
        "compare",
        "transformer",
        "small-arc",
        "--dataset",
        "town",
        "--split",
        "test",
        "--json",
    ]
    found = json.loads(python("-m", "vlnlib", *command, *plugs))
    assert [round(found[x], 1) for x in ("difference", "low", "high")] == [difference, low, high]


# These three share a process, because starting one takes longer than their work does.
IN_TURN = """
import runpy, sys
for sys.argv in [[file] for file in sys.argv[1:]]:
    runpy.run_path(sys.argv[0], run_name="__main__")
    print("-----")
"""


def test_the_other_examples_print_what_can_be_worked_out(python, examples, tmp_path, houses):
    files = [examples / f"{name}.py" for name in ("outside_system", "own_dataset", "own_head")]
    outside, dataset, head, _ = python("-c", IN_TURN, *files).split("-----\n")

    # Rooms are over 3 m apart, so a walk succeeds only if it ends in the goal's room.
    goal = {e.id: houses.graph.ids[e.route[-1]] for e in houses.episodes("val_unseen")}
    walks = [x for file in tmp_path.glob("keywords-*.json") for x in json.loads(file.read_text())]
    assert len(walks) == 3 * len(goal)
    arrived = sum(x["trajectory"][-1] == goal[x["instr_id"]] for x in walks) / len(walks)
    assert numbers(outside, r"outside +success")[1] == pytest.approx(100 * arrived, abs=0.051)
    theirs, press = numbers(outside, "outside")[0], numbers(outside, r"press-lstm\[")[0]
    assert press > 15  # Random gets about 5
    assert numbers(outside, "Outside minus")[0] == pytest.approx(theirs - press, abs=0.151)
    assert is_picture(tmp_path / "breakdown.png")
    assert is_picture(tmp_path / "episode.png")

    # The columns are TL, SR and nDTW. Every route is five moves of 4 m.
    assert numbers(dataset, r"room-teacher\[dataset=detours\]") == [20, 100, 100]
    paths = [record["path"] for record in json.loads((tmp_path / "detours/test.json").read_text())]
    blocks = [abs(int(p[0][k]) - int(p[-1][k])) for p in paths for k in (0, 2)]
    length, success, ndtw = numbers(dataset, r"room-teacher\S*teacher=shortest\]")
    assert (length, success) == (pytest.approx(4 * sum(blocks) / len(paths), abs=0.051), 100)
    assert numbers(dataset, "press-lstm")[2] > ndtw + 20

    assert numbers(head, "With sureness 0.5")[0] < 5
    assert numbers(head, "With sureness 1.0") == [8]  # the step limit
