"""Students' copies, and the cell that installs vlnlib where it is missing."""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import nbformat
import pip
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from tests.helpers import ROOT
from vlnlib.cli import main
from vlnlib.publish import students
from vlnlib.publish.notebooks import Notebook, load, tagged

SOURCE = ROOT / "notebooks"
ALL = [*sorted(SOURCE.glob("assignments/*.ipynb")), *sorted(SOURCE.glob("*.ipynb"))]
INSTALL = next(cell.source for cell in load(ALL[0]).cells if tagged(cell, "install"))


def test_student_copies_keep_the_questions_and_lose_answers_solutions_and_outputs(tmp_path):
    assert main(["notebooks", str(tmp_path), "--student"]) == 0
    for path in ALL:
        target = tmp_path / path.relative_to(SOURCE)
        original, copy = load(path), load(target)
        nbformat.validate(copy)
        assert Notebook.read(target).parameters == Notebook.read(path).parameters
        assert "<details" in path.read_text(encoding="utf-8")
        for mark in ("details>", "SOLUTION", "output_type"):
            assert mark not in target.read_text(encoding="utf-8")
        for before, after in zip(original.cells, copy.cells, strict=True):
            if "<details" not in before.source and "SOLUTION" not in before.source:
                assert after.source == before.source


def test_the_question_between_two_answers_stays():
    text = "1. One?\n   <details><summary>Answer</summary>\n\nx < 1\n</details>\n2. Two?\n"
    notebook = new_notebook(cells=[new_markdown_cell(f"{text}   <details open>y</details>")])
    assert students.for_students(notebook).cells[0].source == "1. One?\n2. Two?"


def test_nothing_is_copied_over_a_students_work(tmp_path, capsys):
    work = tmp_path / "assignments" / ALL[2].name
    work.parent.mkdir()
    work.write_text("mine")
    assert main(["notebooks", str(tmp_path), "--student"]) == 1
    assert str(work) in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.rglob("*.ipynb")] == ["mine"]


def test_an_installed_copy_says_why_it_builds_no_wheel(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(students, "PACKAGE", tmp_path / "site-packages/vlnlib")
    assert main(["notebooks", str(tmp_path / "class"), "--wheel"]) == 1
    assert "needs a checkout" in capsys.readouterr().err
    assert not (tmp_path / "class").exists()


def test_every_notebooks_code_begins_with_the_same_install_cell():
    for path in ALL:
        first = next(cell for cell in load(path).cells if cell.cell_type == "code")
        assert tagged(first, "install") and first.source == INSTALL, path.name


def test_a_bare_python_installs_the_wheel_beside_it_once(tmp_path):
    """The wheel is a stand-in with no dependencies, and the new environment borrows only pip."""
    venv.create(tmp_path / "env", symlinks=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "pip").symlink_to(Path(pip.__file__).parent)
    (tmp_path / "class/vlnlib").mkdir(parents=True)  # a mere folder of that name is no package
    with zipfile.ZipFile(tmp_path / "class/vlnlib-9-py3-none-any.whl", "w") as wheel:
        wheel.writestr("vlnlib/__init__.py", "GREETING = 'hello'")
        wheel.writestr("vlnlib-9.dist-info/METADATA", "Name: vlnlib\nVersion: 9\n")
        wheel.writestr("vlnlib-9.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("vlnlib-9.dist-info/RECORD", "")
    program = f"{INSTALL}\nimport vlnlib\nprint(vlnlib.GREETING)"
    env = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1"}
    command = [tmp_path / "env/bin/python", "-c", program]
    first, second = (
        subprocess.check_output(command, cwd=tmp_path / "class", env=env, text=True) for _ in "12"
    )
    assert "Installed" in first and first.endswith("hello\n")
    assert second == "hello\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Runs the cell in class/assignments as if vlnlib were missing, and returns what pip got."""

    def run(*files, variable="", status=0):
        def pretend(command, **_):
            asked.append(command)
            return subprocess.CompletedProcess(command, status, "", "no space left")

        asked = []
        for file in (tmp_path / name for name in (*files, "class/assignments/a.ipynb")):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path / "class/assignments")
            patch.setenv("VLN_PACKAGE", variable)
            patch.setattr("importlib.util.find_spec", lambda name: None)
            patch.setattr(subprocess, "run", pretend)
            exec(INSTALL, {})
        ((*command, source),) = asked
        assert command == [sys.executable, "-m", "pip", "install"]
        return source

    return run


def test_the_variable_wins_over_a_checkout_and_that_over_a_file(install, tmp_path):
    assert install("class/vlnlib-0.2.tar.gz") == str(tmp_path / "class/vlnlib-0.2.tar.gz")
    assert install("pyproject.toml", "vlnlib/__init__.py") == str(tmp_path)
    assert install("class/mine.zip", variable="../mine.zip") == str(tmp_path / "class/mine.zip")
    assert install(variable="file:///course/a.whl") == "file:///course/a.whl"


@pytest.mark.parametrize("variable", ["", "vlnlib", "vlnlib==0.2.0"])
def test_a_bare_name_never_reaches_pip(install, variable):
    with pytest.raises(ModuleNotFoundError, match=r"Ask your lecturer for the file vlnlib-\*\.whl"):
        install(variable=variable)


def test_a_failed_install_shows_pips_reason(install):
    with pytest.raises(RuntimeError, match="no space left"):
        install("class/vlnlib-9-py3-none-any.whl", status=1)
