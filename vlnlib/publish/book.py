"""The notebooks and the manual as a book, with each table and figure as a file."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

from vlnlib.errors import VLNError
from vlnlib.files import read_text, shipped
from vlnlib.progress import announce
from vlnlib.publish import pages, playable, site
from vlnlib.publish.exhibits import exhibits_of
from vlnlib.publish.exports import SUFFIXES, export, file_of
from vlnlib.publish.folder import OutFolder, writing_to
from vlnlib.publish.notebooks import Notebook, find_notebooks, profile
from vlnlib.publish.pages import EXHIBITS, Chapter
from vlnlib.publish.status import Status, label

NOTEBOOKS, MANUAL = shipped("notebooks"), shipped("docs")
FIRST = ("results", "method", "differences", "glossary", "teaching", "installing", "running")
FORWARD = b'<!doctype html><meta http-equiv="refresh" content="0; url=html/index.html">\n'


def write_saved_book(path: Path) -> None:
    """The real study's book, from the outputs that are saved in the notebooks."""
    path.mkdir(parents=True, exist_ok=True)
    with writing_to(path) as out:
        if any(name.endswith(".ipynb") for name in out.written):
            raise VLNError(f"--out {path} holds a run and its book; choose another folder")
        statuses = []
        for saved in map(Notebook.read, find_notebooks(NOTEBOOKS)):
            saved.content.metadata.papermill = {"parameters": {"profile": "study"}}
            label(saved.content, saved.parameters, saved=True)
            export(out, saved.path.stem, saved.content)
            statuses.append(Status(saved.path.name, "", "", "", saved.content))
        write_book(out, statuses, "study")
        out.write("index.html", FORWARD)


def write_book(out: OutFolder, statuses: Sequence[Status], chosen: str) -> None:
    """Fill `html/`. `chosen` is this command's profile; an older notebook names its own."""
    extras = [x for x in sorted(MANUAL.rglob("[!.]*")) if x.suffix in (".png", ".svg", ".py")]
    sources = {x.relative_to(MANUAL).as_posix(): x.read_bytes() for x in extras}
    manual = {path.stem: read_text(path) for path in sorted(MANUAL.glob("*.md"), key=_place)}
    taken = {*manual, "index", "search", EXHIBITS}
    chapters = [_chapter(out, status, taken) for status in statuses if status.executed]

    files = {Path(name).name: name for name in sources} | {"README.md": "index.md"}
    files |= {f"{name}.md": f"{name}.md" for name in manual}
    files |= {chapter.status.name: f"{chapter.page}.ipynb" for chapter in chapters}
    sources |= {f"{name}.md": pages.relink(text, files).encode() for name, text in manual.items()}
    sources |= {f"{x.page}.ipynb": pages.chapter_page(x, files) for x in chapters}
    sources[f"{EXHIBITS}.md"] = pages.exhibits_page(chapters)
    sources["index.md"] = pages.index_page(statuses, chapters, list(manual))

    labels = {x.page: _label(profile(x.notebook)) for x in chapters} | {"index": _label(chosen)}
    made, warnings = site.build(sources, labels)
    made |= playable.shipped_files()
    for chapter in chapters:
        for figure in (x for x, _ in chapter.exhibits if x.kind == "figure"):
            made[chapter.picture(figure)] = base64.b64decode(figure.output.data["image/png"])
    for name in [name for name in out.written if name.startswith("html/")]:
        if name.removeprefix("html/") not in made and out.untouched(name):
            out.remove(name)
    for name, content in made.items():
        out.write(f"html/{name}", content)
    for warning in warnings:
        announce(f"In the book's {warning}")


def _chapter(out: OutFolder, status: Status, taken: set[str]) -> Chapter:
    assert status.executed
    exhibits = []
    for exhibit in exhibits_of(status.executed):
        files = (file_of(status.stem, exhibit, suffix) for suffix in SUFFIXES[exhibit.kind])
        exhibits.append((exhibit, [file for file in files if (out.path / file).exists()]))
    page = status.stem + "-notebook" * (status.stem in taken)
    return Chapter(page, status, status.executed, exhibits)


def _place(page: Path) -> tuple[int, str]:
    return (*FIRST, page.stem).index(page.stem), page.stem


def _label(name: str) -> str:
    return f"Executed under: <b>{escape(name)}</b>" if name else "This notebook takes no profile."
