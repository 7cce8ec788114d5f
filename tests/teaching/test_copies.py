"""Students' copies, and the cell that installs vlnlib where it is missing."""

from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbformat.v4 import new_markdown_cell, new_notebook

from tests.helpers import ROOT
from vlnlib.cli import main
from vlnlib.publish import students
from vlnlib.publish.notebooks import Notebook, load, tagged

SOURCE = ROOT / "notebooks"
ALL = [*sorted(SOURCE.glob("assignments/*.ipynb")), *sorted(SOURCE.glob("*.ipynb"))]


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


def first_code(path):
    return next(cell for cell in load(path).cells if cell.cell_type == "code")


def test_every_notebooks_code_begins_with_a_short_install_cell():
    for path in ALL:
        cell = first_code(path)
        assert tagged(cell, "install") and len(cell.source.splitlines()) < 10, path.name


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_the_install_cell_gives_pip_the_wheel_that_was_handed_out(path, tmp_path, monkeypatch):
    """It never gives pip a bare name, which an index could answer with somebody else's package."""
    asked, shell = [], InteractiveShell()
    shell.register_magic_function(asked.append, "line", "pip")
    code = compile(shell.transform_cell(first_code(path).source), "cell", "exec")
    here = tmp_path / path.parent.relative_to(ROOT / "notebooks")
    here.mkdir(exist_ok=True)
    monkeypatch.chdir(here)
    exec(code, shell.user_ns)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(AssertionError, match=r"lecturer's file vlnlib-\*\.whl"):
        exec(code, shell.user_ns)
    assert asked == []
    (wheel := tmp_path / "vlnlib-9-py3-none-any.whl").touch()
    exec(code, shell.user_ns)
    assert [Path(x.removeprefix("install --quiet ")).resolve() for x in asked] == [wheel]
