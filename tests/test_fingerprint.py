"""Edits of a user's code change its hash, and nothing else does."""

import os
import pickle
import runpy
import sys
from importlib import import_module, invalidate_caches

import pytest

from tests.helpers import python, tiny
from vlnlib.errors import VLNError
from vlnlib.fingerprint import Fingerprint
from vlnlib.registry import REGISTRIES
from vlnlib.study.keys import folder_name
from vlnlib.study.runs import RunOptions
from vlnlib.study.workers import Payload

MINE = '''
import enum, functools, re
from dataclasses import dataclass, field
from typing import NamedTuple
import numpy as np, pandas as pd, torch
from torch import nn
import near, folder.inner
from near import imported

WIDTH, SIZES, WORDS = 11, {"a": [12]}, {"left", "right", "ahead", "back"}
TABLE, WEIGHTS, FRAME = np.array([13]), torch.tensor([14.0]), pd.DataFrame({"x": range(100)})
KIND, PATTERN, SQUASH, LAYER = torch.float32, re.compile("a+"), torch.tanh, nn.Dropout(0.15)
FRAME.loc[50, "x"] = 16
UNUSED = 17

class Memory(NamedTuple):
    h: int
    def doubled(self):
        return 18

@dataclass
class Options:
    depth: int = 19
    sizes: list = field(default_factory=lambda: [20])

class Mode(enum.Enum):
    FAST = 21

def helper(x, by=22, *, shift=23):
    """A docstring."""
    return [x * by + shift + 24 for _ in range(2)]  # a comment

def adder(n):
    return lambda x: x + n

@functools.cache
def cached():
    return 25

ADD, PART, START = adder(26), functools.partial(helper, by=27), Memory(28)

class Base(nn.Module):
    scale = 29
    def inherited(self):
        return 30

class Net(Base):
    def __init__(self):
        super().__init__()
        self.layer, self.runs = nn.Linear(WIDTH, 31), nn.ReLU()
    def forward(self, x):
        return helper(x) + near.far() + imported() + folder.inner.deep() + cached()
    @torch.no_grad()
    def decorated(self):
        return 32
    @staticmethod
    def static():
        return 33
    @property
    def size(self):
        return 34
    @functools.cached_property
    def later(self):
        from late import value
        return value()

def build(parts, heads=35):
    used = SIZES, WORDS, TABLE, WEIGHTS, FRAME, KIND, PATTERN, SQUASH, LAYER, ADD, PART, START
    return Net(), Options(), Mode.FAST, used
'''
FILES = {
    "mine.py": MINE,
    "near.py": "def far(): return 36\ndef imported(): return 37\ndef unused(): return 38\n",
    "folder/inner.py": "def deep():\n    from .last import VALUE\n    return 39 + VALUE\n",
    "folder/last.py": "VALUE = 40\n",
    "late.py": "def value(): return 41\n",
}


def forget():
    for name in ("mine", "near", "late", "folder", "folder.inner", "folder.last"):
        sys.modules.pop(name, None)
    invalidate_caches()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write the user's files, with one edit, and import them afresh."""

    def load(old="", new="", files=FILES):
        assert not old or sum(text.count(old) for text in files.values()) == 1
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace(old, new))
        forget()
        return import_module("mine")

    (tmp_path / "folder").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield load
    forget()


def hash_of(module):
    return Fingerprint(module.build).hash


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(n), "99") for n in range(11, 42) if n not in (17, 32, 38)),
        ("return 32", "return 99"),
        ("x * by + shift", "x * by - shift"),
        ("x * by + shift", "x * shift + by"),
        ("Net(Base)", "Net(nn.Module)"),
        ("Base(nn.Module)", "Base(nn.Sequential)"),
        ("nn.ReLU", "nn.GELU"),
        ("torch.tanh", "torch.relu"),
        ("torch.float32", "torch.float64"),
        ("a+", "b+"),
        ('"back"', '"behind"'),
        ("    @torch.no_grad()\n", ""),
    ],
)
def test_an_edit_changes_the_hash(load, old, new):
    assert hash_of(load()) != hash_of(load(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# a comment", "# another\n\n\n"),
        ("A docstring.", "Another."),
        ('    """A docstring."""\n', ""),
        ("def build(parts, heads=35):", 'def build(\n  parts: int,\n  heads=35,\n):\n    "Said."'),
        ("class Net(Base):", 'class Net(Base):\n    "Said."\n'),
        ("UNUSED = 17", "UNUSED = 99"),
        ("UNUSED = 17", "runs = layer = [1, 2]"),  # a notebook's variables, named like attributes
        ("return 38", "return 99"),
    ],
)
def test_what_cannot_change_a_result_keeps_the_hash(load, old, new):
    assert hash_of(load()) == hash_of(load(old, new))


def test_using_the_code_keeps_the_hash(load):
    mine = load()
    before, net = hash_of(mine), mine.build(None)[0]
    assert (net.later, mine.cached(), mine.folder.inner.deep()) == (41, 25, 79)
    pickle.dumps([net, mine.Options(), mine.START])
    assert hash_of(mine) == before


def test_a_file_that_was_run_and_not_imported_is_hashed_too(load, tmp_path):
    def run(*edit):
        load(*edit)
        return Fingerprint(runpy.run_path(str(tmp_path / "mine.py"))["build"]).hash

    assert run() == hash_of(load()) != run("return 30", "return 99")


def test_a_script_in_a_new_process_has_the_hash_of_the_imported_file(load, tmp_path):
    expected = hash_of(load())
    script = f"{MINE}\nfrom vlnlib.fingerprint import Fingerprint\nprint(Fingerprint(build).hash)"
    (tmp_path / "script.py").write_text(script)
    with python(tmp_path / "script.py", env=os.environ | {"PYTHONHASHSEED": "7"}) as process:
        assert process.communicate()[0].strip() == expected


HEAD = """
import threading
from near import Timid
from vlnlib import plug

EXTRA = None

@plug.register_head("timid")
def timid(width, fear=2.0):
    return Timid(width, fear) if not EXTRA else None
"""
PLUG = {"mine.py": HEAD, "near.py": "from vlnlib import plug\nclass Timid(plug.OneBranch): pass\n"}


def test_a_parcel_makes_its_run_where_the_users_files_and_declarations_are_absent(load, tmp_path):
    load(files=PLUG)
    (job,) = tiny("press-lstm", head="timid", fear=3.0, updates=1)
    name, sent = folder_name(job), pickle.dumps(Payload.of(job, RunOptions()))
    for file in PLUG:
        (tmp_path / file).unlink()
    forget()
    del REGISTRIES["head"].entries["timid"]
    run = pickle.loads(sent).run()
    assert (run.folder.name, run.config.fear) == (name, 3.0)


def test_code_that_cannot_be_sent_to_a_worker_is_refused_by_name(load):
    load("EXTRA = None", "EXTRA = threading.Lock()", PLUG)
    with pytest.raises(VLNError, match=r"head=timid.*lock.*use one job"):
        Payload.of(tiny("press-lstm", head="timid")[0], RunOptions())
