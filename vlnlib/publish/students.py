"""Copies of the notebooks to hand out, and the wheel that installs vlnlib beside them."""

import copy
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from nbformat import NotebookNode

from vlnlib.errors import VLNError
from vlnlib.files import PACKAGE

ANSWER = re.compile(r"\s*<details\b.*?</details>", re.DOTALL)
SOLUTION = re.compile(r"# BEGIN SOLUTION\n.*?# END SOLUTION", re.DOTALL)  # as nbgrader marks one
STUB = "raise NotImplementedError  # your code goes here"


def for_students(notebook: NotebookNode) -> NotebookNode:
    """A copy without outputs or the exercises' answers, and with a stub for each solution."""
    notebook = copy.deepcopy(notebook)
    for saved_with_outputs in ("vlnlib", "widgets"):
        notebook.metadata.pop(saved_with_outputs, None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = SOLUTION.sub(STUB, cell.source)
            cell.outputs, cell.execution_count = [], None
        else:
            cell.source = ANSWER.sub("", cell.source)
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
