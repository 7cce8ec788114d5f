"""A notebook's tables and figures as files, each of which says where its numbers come from."""

import base64
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from vlnlib.attribution import SUFFIXES as SUFFIXES
from vlnlib.attribution import attributed
from vlnlib.outputs import FILES
from vlnlib.publish.exhibits import Exhibit, exhibits_of
from vlnlib.publish.folder import OutFolder
from vlnlib.publish.notebooks import kept


def file_of(stem: str, exhibit: Exhibit, suffix: str) -> str:
    return f"{exhibit.kind}s/{stem}/{exhibit.name}.{suffix}"


def save_executed(out: OutFolder, name: str, notebook: NotebookNode) -> None:
    """Write a notebook that a kernel has just executed, and its tables and figures."""
    export(out, Path(name).stem, notebook)
    out.write(name, f"{nbformat.writes(notebook)}\n".encode())


def export(out: OutFolder, stem: str, notebook: NotebookNode) -> None:
    """Write each table and figure under its name."""
    pdfs, files = _unpack(notebook), {}
    for exhibit in exhibits_of(notebook):
        texts = kept(exhibit.output)
        contents = {x: texts[x].encode() for x in SUFFIXES["table"] if x in texts}
        if pdf := pdfs.get(id(exhibit.output)):
            contents["pdf"] = pdf
        elif exhibit.kind == "figure":
            contents["png"] = base64.b64decode(exhibit.output.data["image/png"])
        for suffix, content in contents.items():
            file = file_of(stem, exhibit, suffix)
            files[file] = attributed(content, suffix, exhibit, exhibit.provenance)
    for older in _earlier_files(out, stem) - set(files):
        out.remove(older)
    for file, content in files.items():
        out.write(file, content)


def _unpack(notebook: NotebookNode) -> dict[int, bytes]:
    """Take out the files that outputs carry, and give the PDFs by the `id` of their output.

    The rest is a little text. It stays in the notebook, so that saved outputs can be exported too.
    """
    pdfs = {}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        for part, content in output.get("data", {}).pop(FILES, {}).items():
            if part == "pdf":
                pdfs[id(output)] = base64.b64decode(content)
            else:
                output.metadata.setdefault("vlnlib", {})[part] = base64.b64decode(content).decode()
    return pdfs


def _earlier_files(out: OutFolder, stem: str) -> set[str]:
    """What the runner wrote for this notebook before. A stored folder may have numbered files."""
    own = re.compile(rf"(tables|figures)/{re.escape(stem)}(/.+|_\d\d\.\w+)")
    return set(filter(own.fullmatch, out.written))
