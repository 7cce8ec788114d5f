"""Executed notebooks as a book: linked HTML pages, with each table and figure as a file."""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from vlnlib.files import read_text, shipped, write_atomically
from vlnlib.publish.batch import FILES

FOLDERS = {"csv": "tables", "tex": "tables", "pdf": "figures"}
LINK = re.compile(r"\[([^\[\]]+)\]\((?!https?:|#)([^)#\s]+)(#[^)\s]*)?\)")


def take_files(executed: Path) -> None:
    """Move the tables and figures that a notebook's outputs carry into files beside it."""
    notebook, count = nbformat.read(executed, 4), Counter[str]()
    for older in list(_files(executed)):
        older.unlink()
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        for suffix, content in output.get("data", {}).pop(FILES, {}).items():
            count[suffix] += 1
            name = f"{FOLDERS[suffix]}/{executed.stem}_{count[suffix]:02}.{suffix}"
            write_atomically(executed.parent / name, base64.b64decode(content))
    write_atomically(executed, nbformat.writes(notebook).encode())


def write_pages(executed: Sequence[Path], folder: Path) -> None:
    """A page for each notebook, for each page of the manual, and an index of them all."""
    chapters = {path.stem: nbformat.read(path, 4) for path in executed}
    manual = {path.stem: _page(read_text(path)) for path in sorted(shipped("docs").glob("*.md"))}
    index = ["# Vision-and-language navigation, rerun on a laptop", ""]
    for path, (name, notebook) in zip(executed, chapters.items(), strict=True):
        index.append(f"- [{_title(notebook, name)}]({name}.html)")
        for suffix in FOLDERS:
            if links := [
                f'<a href="../{file.parent.name}/{file.name}">{int(file.stem[-2:])}</a>'
                for file in _files(path)
                if file.suffix == f".{suffix}"
            ]:
                index.append(f"    - {FOLDERS[suffix]} as {suffix.upper()}: {', '.join(links)}")
    index += ["", "## Manual", "", *(f"- [{_title(p, n)}]({n}.html)" for n, p in manual.items())]

    exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)
    pages, order = chapters | manual | {"index": _page("\n".join(index))}, ["", *chapters, ""]
    for name, notebook in pages.items():
        title, bar = _title(notebook, name), ["[Contents](index.html)"]
        if name in chapters:
            before, _, after = order[order.index(name) - 1 :][:3]
            bar = [f"[Previous]({before}.html)"] * bool(before) + bar
            bar += [f"[Next]({after}.html)"] * bool(after)
        if name != "index":
            top, bottom = (new_markdown_cell(" · ".join(bar)) for _ in range(2))
            notebook.cells = [top, *notebook.cells, bottom]
        _relink(notebook, set(pages))
        html, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": title}})
        write_atomically(folder / f"{name}.html", html.encode())


def _files(executed: Path) -> Iterator[Path]:
    for suffix, folder in FOLDERS.items():
        yield from sorted((executed.parent / folder).glob(f"{executed.stem}_[0-9][0-9].{suffix}"))


def _page(markdown: str) -> NotebookNode:
    return new_notebook(cells=[new_markdown_cell(markdown)])


def _title(notebook: NotebookNode, default: str) -> str:
    first = notebook.cells[0]
    heading = first.cell_type == "markdown" and re.match(r"# (.+)", first.source)
    return heading[1] if heading else default


def _relink(notebook: NotebookNode, pages: set[str]) -> None:
    """Point links at the book's pages. A link to anything else in the project becomes its text."""

    def link(match: re.Match[str]) -> str:
        text, target, anchor = match[1], Path(match[2]), match[3] or ""
        if target.suffix not in (".ipynb", ".md", ".html", ".py"):
            return match[0]
        return f"[{text}]({target.stem}.html{anchor})" if target.stem in pages else text

    def relinked(markdown: str) -> str:
        return LINK.sub(link, markdown)

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = relinked(cell.source)
            # GitHub's anchors are in lower case, and Jupyter's are not.
            cell.source = re.sub(r"^#{2,} (.+)$", _anchored, cell.source, flags=re.MULTILINE)
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "text/markdown" in data:
                data["text/markdown"] = relinked(data["text/markdown"])


def _anchored(heading: re.Match[str]) -> str:
    anchor = re.sub(r"[^\w -]", "", heading[1]).lower().replace(" ", "-")
    return f'<a id="{anchor}"></a>\n\n{heading[0]}'
