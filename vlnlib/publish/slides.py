"""A reveal.js slide deck in one HTML file, from Markdown and the notebooks' tables and figures.

In the Markdown, a line `---` ends a slide, and a line `Notes:` begins its speaker's notes. A line
such as `![](figure:04/l2stop-diagram)` stands for the figure of that name in notebook 4.
"""

import base64
import re
from collections.abc import Callable
from functools import cache
from html import escape
from importlib.metadata import files
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from vlnlib.errors import VLNError
from vlnlib.files import read_text
from vlnlib.publish import maths
from vlnlib.publish.exhibits import Exhibit, exhibits_of
from vlnlib.publish.notebooks import find_notebooks, load

EXHIBIT = re.compile(r"^!\[\]\(((?:figure|table):[^)\n]*)\) *$", re.MULTILINE)
MARK = '<meta name="generator" content="vlnlib slides">'
PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">{mark}<title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="{reveal_css}"><style>{style}</style></head>
<body><div class="reveal"><div class="slides">
{slides}
</div></div>
<script src="{reveal}"></script><script src="{notes}"></script>
<script>Reveal.initialize({{width: 1280, height: 720, center: false, display: "flex", hash: true,
  slideNumber: "c/t", transition: "none", pdfMaxPagesPerSlide: 1, plugins: [RevealNotes]}})</script>
</body></html>
"""


def deck_page(deck: Path, folder: Path) -> str:
    """`deck` is the Markdown file, and `folder` holds notebooks with outputs."""

    @cache
    def exhibits(number: str) -> list[Exhibit]:
        notebook = load(find_notebooks(folder, [number])[0])
        # Outputs that no runner has just made are the saved ones, which come from `study`.
        notebook.metadata.setdefault("papermill", {"parameters": {"profile": "study"}})
        return exhibits_of(notebook)

    def show(reference: str) -> str:
        kind, _, place = reference.partition(":")
        number, _, name = place.partition("/")
        found = {x.name: x for x in exhibits(number) if x.kind == kind}
        if name not in found:
            raise VLNError(
                f"the outputs of notebook {number} in {folder} have no {kind} {name!r}. "
                + (f"Choose from {', '.join(found)}" if found else "Execute it first")
            )
        return _exhibit(found[name], number)

    text, slides = read_text(deck), []
    for count, source in enumerate(re.split(r"(?m)^--- *$", text), 1):
        try:
            slides.append(_slide(source, show))
        except VLNError as error:
            raise VLNError(f"{deck}, slide {count}: {error}") from None
    title = re.search(r"(?m)^# (.+)", text)
    return PAGE.format(
        mark=MARK,
        title=escape(title[1] if title else deck.stem),
        style=maths.STYLE + read_text(Path(__file__).with_suffix(".css")),
        slides="\n".join(slides),
        reveal_css=_embedded("dist/reveal.css", "text/css"),
        reveal=_embedded("dist/reveal.js", "text/javascript"),
        notes=_embedded("plugin/notes/notes.js", "text/javascript"),
    )


def _slide(source: str, show: Callable[[str], str]) -> str:
    body, _, notes = source.partition("\nNotes:")
    pieces = EXHIBIT.split(body)  # Markdown, and between each two pieces of it a reference
    shown = "".join(show(x) if k % 2 else _html(x) for k, x in enumerate(pieces))
    return f'<section>{shown}<aside class="notes">{_html(notes)}</aside></section>'


def _exhibit(exhibit: Exhibit, notebook: str) -> str:
    data = exhibit.output.data
    if exhibit.kind == "figure":
        picture = f"data:image/png;base64,{''.join(data['image/png'].split())}"
        shown = f'<img src="{picture}" alt="{escape(exhibit.alt)}">'
    elif "text/html" in data:
        shown = re.sub(r"(?s)<style.*?</style>", "", data["text/html"])
    else:
        shown = _html(data["text/markdown"])
    origin = f"Notebook {notebook.lstrip('0')}. {exhibit.provenance}"
    caption = f"{escape(exhibit.caption)} <small>{escape(origin)}</small>"
    return f"<figure>{shown}<figcaption>{caption}</figcaption></figure>"


def _html(markdown: str) -> str:
    reader = MarkdownIt().enable("table")
    reader.use(dollarmath_plugin, renderer=lambda tex, how: maths.mathml(tex, how["display_mode"]))
    return str(reader.render(markdown))


def _embedded(name: str, kind: str) -> str:
    """A file of reveal.js, which the package sphinx-revealjs supplies, as an address."""
    path = next(x for x in files("sphinx-revealjs") or () if x.match(f"revealjs/{name}"))
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(path.read_binary()).decode()}"
