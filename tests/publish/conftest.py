import html
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

PARAMETERS = 'profile = "quick"\nloud = True\nrate = 0.5\nsizes = [1]\nname = "x"'


@pytest.fixture
def book(tmp_path):
    """Writes a notebook that names a kernel nobody has, and gives the arguments that run it."""

    def write(*sources, name="01_a", parameters=PARAMETERS):
        cells = [
            new_code_cell(parameters, metadata={"tags": ["parameters"]}),
            *map(new_code_cell, sources),
        ]
        kernel = {"name": "gone", "display_name": "Gone", "language": "python"}
        notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
        (tmp_path / "src").mkdir(exist_ok=True)
        nbformat.write(notebook, tmp_path / f"src/{name}.ipynb")
        return ["run", "--notebooks", str(tmp_path / "src"), "--out", str(tmp_path / "out")]

    return write


def text_of(page):
    return html.unescape(re.sub("<[^>]+>", "", page))


def states(text):
    """Each notebook's state, from a summary or the text of an index."""
    return dict(re.findall(r"(\d\d_\w)(?:\.ipynb)?[: ] +(\w+(?: run)?)", text))
