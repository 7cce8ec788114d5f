import html
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

PARAMETERS = 'profile = "quick"\nloud = True\nrate = 0.5\nsizes = [1]\nname = "x"'


@pytest.fixture
def book(tmp_path, monkeypatch):
    """Writes a notebook that names a kernel nobody has, and gives the arguments that run it.

    A source may come with its cell's metadata. The manual has one page, to keep the builds short.
    """
    (manual := tmp_path / "manual").mkdir()
    (manual / "method.md").write_text("# Method\n\n## Intervals\n")
    monkeypatch.setattr("vlnlib.publish.book.MANUAL", manual)

    def cell(source):
        if isinstance(source, str):
            return new_code_cell(source)
        return new_code_cell(source[0], metadata=source[1])

    def write(*sources, name="01_a", parameters=PARAMETERS):
        cells = [
            new_code_cell(parameters, metadata={"tags": ["parameters"]}),
            *map(cell, sources),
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
