"""Copies of the notebooks and the manual to hand out, and the wheel that installs vlnlib."""

import copy
import posixpath
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from vlnlib.errors import VLNError
from vlnlib.files import PACKAGE, read_text, shipped
from vlnlib.publish.notebooks import find_notebooks, load
from vlnlib.publish.pages import relink

NOTEBOOKS, MANUAL = shipped("notebooks"), shipped("docs")
ANSWER = re.compile(r"\s*<details\b.*?</details>", re.DOTALL)


def handout(student: bool, solutions: bool) -> dict[str, bytes]:
    """The files by their names. The manual lies in `docs/`, and the links lead to the copies."""
    notebooks = find_notebooks(NOTEBOOKS) + find_notebooks(NOTEBOOKS / "assignments")
    manual = [x for kind in ("*.md", "*.png", "examples/*.py") for x in sorted(MANUAL.glob(kind))]
    names = {path: path.relative_to(NOTEBOOKS).as_posix() for path in notebooks}
    names |= {path: path.relative_to(MANUAL.parent).as_posix() for path in manual}
    if not student:  # the speaker's notes hold answers
        names[NOTEBOOKS / "slides.md"] = "slides.md"

    files = {}
    for path, name in names.items():
        here = posixpath.dirname(name) or "."
        links = {x.name: posixpath.relpath(target, here) for x, target in names.items()}
        if path in notebooks:
            notebook = for_students(load(path)) if student else load(path)
            notebook = with_solutions(notebook) if solutions else notebook
            files[name] = f"{nbformat.writes(_relinked(notebook, links))}\n".encode()
        elif path in manual and path.suffix == ".md":
            files[name] = relink(read_text(path), links).encode()
        else:
            files[name] = path.read_bytes()
    return files


def for_students(notebook: NotebookNode) -> NotebookNode:
    """A copy without outputs or the exercises' answers."""
    notebook = copy.deepcopy(notebook)
    for saved_with_outputs in ("vlnlib", "widgets"):
        notebook.metadata.pop(saved_with_outputs, None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        else:
            cell.source = ANSWER.sub("", cell.source)
    return notebook


def with_solutions(notebook: NotebookNode) -> NotebookNode:
    """A copy in which each stub gives way to the solution that has the same first line."""
    functions = read_text(NOTEBOOKS / "assignments/solutions.py").strip().split("\n\n\n")
    solutions = {function.partition("\n")[0]: function for function in functions}
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        cell.source = solutions.get(cell.source.partition("\n")[0], cell.source)
    return notebook


def _relinked(notebook: NotebookNode, links: dict[str, str]) -> NotebookNode:
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = relink(cell.source, links)
    return notebook


def build_wheel() -> tuple[str, bytes]:
    """The name and content of a wheel of this checkout. pip downloads its build tool."""
    if not (PACKAGE.parent / "pyproject.toml").exists():
        raise VLNError("--wheel needs a checkout; hand out the file that you installed vlnlib from")
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder]
        done = subprocess.run([*pip, str(PACKAGE.parent)], capture_output=True, text=True)
        if done.returncode:
            raise VLNError(f"--wheel: pip could not build it:\n{done.stderr[-2000:]}")
        (wheel,) = Path(folder).glob("*.whl")
        return wheel.name, wheel.read_bytes()
