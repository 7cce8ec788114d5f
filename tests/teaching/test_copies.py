"""Students' copies, and the cell that installs vlnlib where it is missing."""

import re
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbformat.v4 import new_markdown_cell, new_notebook

from tests.helpers import ROOT
from vlnlib.cli import main
from vlnlib.publish import students
from vlnlib.publish.notebooks import load, tagged

SOURCE = ROOT / "notebooks"
ALL = [*sorted(SOURCE.glob("assignments/*.ipynb")), *sorted(SOURCE.glob("*.ipynb"))]
LINK = re.compile(r"(?<=\])\(<?(?!\w+:|#)([^)#>]+)[^)]*\)")  # to another file


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handout")
    assert main(["notebooks", str(folder), "--student"]) == 0
    return folder


def test_student_copies_keep_the_questions_and_lose_answers_and_outputs(handout):
    for path in ALL:
        target = handout / path.relative_to(SOURCE)
        original, copy = load(path), load(target)
        nbformat.validate(copy)
        assert "<details" in path.read_text(encoding="utf-8")
        for mark in ("details>", "output_type"):
            assert mark not in target.read_text(encoding="utf-8")
        for before, after in zip(original.cells, copy.cells, strict=True):
            if "<details" not in before.source:
                assert LINK.sub("", after.source) == LINK.sub("", before.source)
    assert not [*handout.rglob("solutions*"), *handout.rglob("slides*")]


def test_every_link_in_a_handout_leads_to_a_file_in_it(handout):
    pages = {x: x.read_text(encoding="utf-8") for x in handout.rglob("*.md")}
    for path in handout.rglob("*.ipynb"):
        pages[path] = "\n".join(x.source for x in load(path).cells if x.cell_type == "markdown")
    targets = {(page.parent / x).resolve() for page in pages for x in LINK.findall(pages[page])}
    assert {"docs/method.md", "docs/examples/transformer.py", "02_metrics.ipynb"} < {
        target.relative_to(handout).as_posix() for target in targets
    }
    assert [target for target in targets if not target.is_file()] == []


def test_the_examples_are_copied_as_they_are(handout):
    def examples(root):
        return {path.name: path.read_bytes() for path in root.glob("docs/examples/*.py")}

    assert examples(handout) == examples(ROOT) != {}


def test_only_a_lecturer_who_asks_gets_the_solutions(tmp_path):
    assert main(["notebooks", str(tmp_path), "--solutions"]) == 0
    for path in SOURCE.glob("assignments/*.ipynb"):
        assert "NotImplementedError" in path.read_text(encoding="utf-8")
        assert "NotImplementedError" not in (tmp_path / "assignments" / path.name).read_text(
            "utf-8"
        )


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
