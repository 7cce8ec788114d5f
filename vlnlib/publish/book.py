"""Executed notebooks as a book: linked HTML pages, with each table and figure as a file."""

import base64
import glob
import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from vlnlib.files import digest, file_digest, read_text, shipped
from vlnlib.publish.banner import BANNER, code, notice
from vlnlib.publish.batch import FILES
from vlnlib.publish.folder import OutFolder
from vlnlib.publish.notebooks import tagged
from vlnlib.publish.status import Status

FOLDERS = {"csv": "tables", "tex": "tables", "pdf": "figures"}
LINK = re.compile(r"\[([^\[\]]+)\]\((?!https?:|#)([^)#\s]+)(#[^)\s]*)?\)")


def save_executed(out: OutFolder, name: str, notebook: NotebookNode) -> None:
    """Write a notebook, moving the tables and figures that its outputs carry into files."""
    stem, count, files = Path(name).stem, Counter[str](), {}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        for suffix, content in output.get("data", {}).pop(FILES, {}).items():
            count[suffix] += 1
            files[f"{FOLDERS[suffix]}/{stem}_{count[suffix]:02}.{suffix}"] = content
    for older in set(_files(out, stem)) - set(files):
        out.remove(older)
    for file, content in files.items():
        out.write(file, base64.b64decode(content))
    out.write(name, f"{nbformat.writes(notebook)}\n".encode())


def write_pages(out: OutFolder, statuses: Sequence[Status]) -> None:
    """A page for each executed notebook, for each page of the manual, and an index of them all."""
    chapters = {status.stem: status for status in statuses if status.executed}
    manual = {path.stem: read_text(path) for path in sorted(shipped("docs").glob("*.md"))}
    names, order = {*chapters, *manual, "index"}, ["", *chapters, ""]
    for status in statuses:
        if status.executed:
            before, _, after = order[order.index(status.stem) - 1 :][:3]
            steps = {"Previous": before, "Contents": "index", "Next": after}
            bar = " · ".join(_link(text, f"{to}.html") for text, to in steps.items() if to)
            warning = [notice(code(status.warning), True)] if status.warning else []
            _write_page(out, status.stem, [*warning, *status.executed.cells], bar, names)
        elif out.untouched(page := f"html/{status.stem}.html"):  # its notebook is gone or damaged
            out.remove(page)
    for name, text in manual.items():
        _write_page(out, name, [new_markdown_cell(text)], _link("Contents", "index.html"), names)
    index = ["# Vision-and-language navigation, rerun on a laptop", ""]
    index += [line for status in statuses for line in _entry(out, status)]
    index += ["", "## Manual", ""]
    index += [f"- [{_title([new_markdown_cell(text)], n)}]({n}.html)" for n, text in manual.items()]
    _write_page(out, "index", [new_markdown_cell("\n".join(index))], "", names)


def _entry(out: OutFolder, status: Status) -> Iterator[str]:
    """A notebook's lines in the index."""
    title = code(status.name)
    if status.executed:
        title = _link(_title(status.executed.cells, status.stem), f"{status.stem}.html")
    yield f"- {title}: <b>{status.state}</b>{'. ' * bool(status.about)}{html.escape(status.about)}"
    if status.problem:
        yield f"    - {code(status.problem)}"
    files = list(_files(out, status.stem)) if status.executed else []
    for suffix, folder in FOLDERS.items():
        own = [file for file in files if file.endswith(suffix)]
        if links := [_link(str(int(Path(file).stem[-2:])), f"../{file}") for file in own]:
            yield f"    - {folder} as {suffix.upper()}: {', '.join(links)}"


def _write_page(
    out: OutFolder, name: str, cells: list[NotebookNode], bar: str, pages: set[str]
) -> None:
    """Rendering is slow, so a page is left alone if it would come out as it is."""
    title, file = _title(cells, name), f"html/{name}.html"
    notebook = new_notebook()
    notebook.cells = [new_markdown_cell(bar), *cells, new_markdown_cell(bar)] if bar else cells
    _relink(notebook, pages)
    content = [(cell.source, cell.get("outputs")) for cell in notebook.cells]
    made_from = digest([content, file_digest(Path(__file__))])
    if out.pages.get(name) != made_from or not out.untouched(file):
        page, _ = _exporter().from_notebook_node(notebook, {"metadata": {"name": title}})
        out.write(file, page.encode())
        out.pages[name] = made_from


@cache
def _exporter() -> Any:
    from nbconvert import HTMLExporter

    return HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)


def _files(out: OutFolder, stem: str) -> Iterator[str]:
    for suffix, folder in FOLDERS.items():
        for file in sorted((out.path / folder).glob(f"{glob.escape(stem)}_[0-9][0-9].{suffix}")):
            yield f"{folder}/{file.name}"


def _link(text: str, target: str) -> str:
    return f'<a href="{quote(target)}">{html.escape(text)}</a>'


def _title(cells: Sequence[NotebookNode], default: str) -> str:
    first = next((cell for cell in cells if not tagged(cell, BANNER)), None)
    heading = first and first.cell_type == "markdown" and re.match(r"# (.+)", first.source)
    return heading[1] if heading else default


def _relink(notebook: NotebookNode, pages: set[str]) -> None:
    """Point links at the book's pages. A link to anything else in the project becomes its text."""

    def link(match: re.Match[str]) -> str:
        text, target, anchor = match[1], Path(match[2]), match[3] or ""
        if target.suffix not in (".ipynb", ".md", ".html", ".py"):
            return match[0]
        return f"[{text}]({target.stem}.html{anchor})" if unquote(target.stem) in pages else text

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
