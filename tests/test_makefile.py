"""The Makefile, run in a small copy of the checkout with programs that only note their calls."""

import os
import shutil
import subprocess

import pytest

from tests.helpers import ROOT


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    program(tmp_path / "bin/uname", "echo Linux")
    program(tmp_path / "bin/nvidia-smi", "exit 6")
    program(tmp_path / ".venv/bin/python", "")
    program(tmp_path / ".venv/bin/jupyter", 'echo "opened $*"')

    def run(*words):
        env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        command = ["make", "--silent", "PYTHON=true", *words]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    return run


def test_lab_opens_copies_and_never_replaces_one(make, tmp_path):
    originals, copies = tmp_path / "notebooks", tmp_path / "my-notebooks"
    (originals / "assignments").mkdir(parents=True)
    (originals / "assignments/a1.ipynb").write_text("stubs")
    (originals / "assignments/solutions.py").write_text("answers")
    (originals / "01.ipynb").write_text("first")
    assert "root_dir=. --LabApp.default_url=/lab/tree/my-notebooks" in make("lab")
    assert (copies / "01.ipynb").read_text() == "first"

    (copies / "01.ipynb").write_text("edited")
    os.utime(copies / "01.ipynb", (1, 1))
    (originals / "02.ipynb").write_text("second")
    assert "Keeping your my-notebooks/01.ipynb" in make("--always-make", "lab")
    found = [path.read_text() for path in sorted(copies.rglob("*.*"))]
    assert found == ["edited", "second", "stubs"]


@pytest.mark.parametrize(
    ("machine", "failing", "tried"),
    [
        ({}, "none", ["--no-index", "--editable"]),
        ({}, "--no-index", ["--no-index", "whl/cpu", "--editable"]),
        ({}, "--no-deps", ["--no-index", "whl/cpu", "3 GB", "--editable"]),
        ({"nvidia-smi": "echo GPU 0"}, "none", ["--editable"]),
        ({"uname": "echo Darwin"}, "none", ["--editable"]),
    ],
)
def test_linux_without_a_gpu_tries_the_cpu_build_first(make, tmp_path, machine, failing, tried):
    for name, body in machine.items():
        program(tmp_path / "bin" / name, body)
    program(tmp_path / ".venv/bin/python", f'echo "$*"; case "$*" in *{failing}*) exit 1; esac')
    lines = make(".venv/.installed").splitlines()
    assert all(word in line for word, line in zip(tried, lines, strict=True))
