"""The notebooks as programs: finding them, and reading and checking their parameters."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from vlnlib.errors import VLNError
from vlnlib.files import read_text, shipped

# An example of each parameter that means the same in every notebook.
CONVENTIONAL = {
    "profile": "quick",
    "agent_profile": "quick",
    "experiments": ["arc"],
    "toys": ["arc"],
    "recorded": True,
    "seeds": [0, 1],
    "changes": {"updates": 200},
    "device": "auto",
}
STANDS_IN = {list: tuple, float: int, bool: int}  # a type, and another that does as well


class NoParametersError(VLNError):
    """A notebook that was not written for the runner, such as a blank Untitled.ipynb."""


@dataclass(frozen=True)
class Notebook:
    path: Path
    parameters: dict[str, Any]  # the defaults in its parameters cell
    content: NotebookNode  # as it was read, whatever has happened to the file since

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        content = load(path)
        cells = [cell for cell in content.cells if tagged(cell, "parameters")]
        if not cells:
            raise NoParametersError(f"{path} has no cell with the tag `parameters`")
        if len(cells) > 1:
            raise VLNError(f"{path} must have one parameters cell, and has {len(cells)}")
        return cls(path, _literals(cells[0].source, path), content)

    @property
    def code(self) -> list[str]:
        """The code cells, apart from the parameters."""
        cells = (cell for cell in self.content.cells if cell.cell_type == "code")
        return [cell.source for cell in cells if not tagged(cell, "parameters")]

    def check_types(self) -> None:
        """A copy that still has the shipped notebook's code needs that notebook's types too."""
        examples: dict[str, Any] = CONVENTIONAL
        original = shipped("notebooks") / self.path.name
        if original != self.path and original.exists():
            usual = Notebook.read(original)
            examples = usual.parameters | examples if usual.code == self.code else examples
        for name, value in self.parameters.items():
            kind = type(examples.get(name, value))
            if type(value) not in (kind, STANDS_IN.get(kind)) and (name, value) != ("seeds", None):
                raise VLNError(
                    f"{self.path}: {name} must be of type {kind.__name__}, "
                    f"like {examples[name]!r}; got {value!r}"
                )


def load(path: Path) -> NotebookNode:
    """An empty file, which is how some editors begin a notebook, is a notebook with no cells."""
    text = read_text(path)
    try:
        return nbformat.reads(text, as_version=4) if text.strip() else nbformat.v4.new_notebook()
    except (ValueError, AttributeError, TypeError, KeyError, nbformat.ValidationError):
        raise VLNError(f"{path} is cut short, or is not a notebook") from None


def tagged(cell: NotebookNode, *tags: str) -> bool:
    return any(tag in cell.metadata.get("tags", []) for tag in tags)


def profile(notebook: NotebookNode) -> str:
    """The one that it was executed under."""
    return str(notebook.metadata.papermill.get("parameters", {}).get("profile", ""))


def kept(output: NotebookNode) -> dict[str, Any]:
    """What an output holds for the book: the `provenance` of its runs, the `source` of a paper's
    numbers, a table's `csv` and `tex`, or a figure's `title`."""
    return dict(output.get("metadata", {}).get("vlnlib", {}))


def find_notebooks(folder: Path, only: Sequence[str] = ()) -> list[Path]:
    """In reading order. `only` holds numbers such as 04 or 4, or file names."""
    paths = sorted(folder.glob("[!.]*.ipynb"))
    if not paths:
        raise VLNError(f"there are no notebooks in {folder}")
    names = {path: (path.name, path.stem, path.stem.split("_")[0]) for path in paths}
    wanted = {name.zfill(2) for name in only}
    if unknown := wanted.difference(*names.values()):
        raise VLNError(
            f"there is no notebook {min(unknown)}; choose from {[p.stem for p in paths]}"
        )
    return [path for path in paths if not only or wanted.intersection(names[path])]


def _literals(source: str, path: Path) -> dict[str, Any]:
    rule = f"{path}: the parameters cell may hold only `name = literal` lines"
    try:
        lines: list[Any] = ast.parse(source).body
    except SyntaxError as error:
        raise VLNError(f"{rule}; line {error.lineno}: {error.msg}") from None
    values: dict[str, Any] = {}
    for line in lines:
        try:
            value = ast.literal_eval(line.value)
            annotated = isinstance(line, ast.AnnAssign)
            if annotated and ast.unparse(line.annotation) == "float" and type(value) is int:
                value = float(value)
            values |= {name.id: value for name in ([line.target] if annotated else line.targets)}
        except (ValueError, TypeError, AttributeError):
            raise VLNError(f"{rule}, unlike `{ast.unparse(line).splitlines()[0]}`") from None
    return values
