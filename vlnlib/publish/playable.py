"""Widgets in the book, where recordings of their answers stand in for a kernel."""

import json
import zipfile
from html import escape
from typing import Any

from vlnlib.files import PACKAGE, read_text, shipped

WIDGETS = PACKAGE / "viz" / "widgets"
ARCHIVE = shipped("results") / "widgets.zip"  # `recordings.py` makes it
INDEX = "index.json"  # in the archive: each recording's script by its name, the front page's first
MARK = "data-recording"  # the attribute of a widget's place in a page


def shipped_scripts() -> dict[str, str]:
    with zipfile.ZipFile(ARCHIVE) as archive:
        return dict(json.loads(archive.read(INDEX)))


def shipped_files() -> dict[str, bytes]:
    """The recordings' scripts and pictures, by their paths in the book."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != INDEX}


def can_play(recording: Any) -> bool:
    """`recording` is what a widget's still carries: a recording, a name, or nothing."""
    return isinstance(recording, dict) or recording in shipped_scripts()


def place(recording: Any, still: str, focus: bool = False) -> str:
    """One line of HTML, which shows the `still` until the widget takes its place."""
    given = escape(json.dumps(recording)).replace("[", "&#91;")  # so that it holds no Markdown link
    html = f'<div {MARK}="{given}"{" data-focus" if focus else ""}>{still}</div>'
    if isinstance(recording, str):
        html += f'<script src="{shipped_scripts()[recording]}"></script>'
    return html


def front_game() -> str:
    still = "<p>With JavaScript, there is a game here.</p>"
    return place(next(iter(shipped_scripts())), still, focus=True)


def script() -> str:
    """It goes into the page itself, because a page on a disk cannot import a module."""
    return f"{read_text(WIDGETS / 'widgets.js')}\nplayRecordings();\n"


def style() -> str:
    return read_text(WIDGETS / "widgets.css")
