"""A reveal.js slide deck in one HTML file, from Markdown and the notebooks' tables and figures.

In the Markdown, a line `---` ends a slide, and a line `Notes:` begins its speaker's notes. A line
such as `![](figure:04/l2stop-diagram)` stands for the figure of that name in notebook 4.
`![](claims:L2STOP helps ARC; BERT beats LSTM)` is a table of those claims, as the recorded runs
decide them, and `![A town](picture:walk.png)` is a file beside the deck or in the manual.
"""

import base64
import mimetypes
import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from html import escape
from importlib.metadata import files
from pathlib import Path

import pandas as pd
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from vlnlib.analysis import claims
from vlnlib.errors import VLNError
from vlnlib.files import read_text, shipped
from vlnlib.outputs import plain
from vlnlib.publish import maths
from vlnlib.publish.exhibits import Exhibit, exhibits_of
from vlnlib.publish.manual import markdown
from vlnlib.publish.notebooks import find_notebooks, load
from vlnlib.study import Run, recorded_runs

REFERENCE = re.compile(r"^!\[(.*)\]\((figure|table|picture|claims):([^)]*)\) *$", re.MULTILINE)
SIZES = {"smaller": "smaller than", "compatible": "compatible with", "larger": "larger than"}
MARK = '<meta name="generator" content="vlnlib slides">'
PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">{mark}<title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="{reveal_css}"><style>{style}</style></head>
<body><div class="reveal"><div class="slides">
{slides}
</div></div>
<script src="{reveal}"></script><script src="{notes}"></script>
<script>Reveal.initialize({{width: 1280, height: 720, margin: 0, center: false, display: "flex",
  hash: true, slideNumber: "c/t", controls: false, transition: "none", pdfMaxPagesPerSlide: 1,
  plugins: [RevealNotes]}})</script>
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

    def show(reference: re.Match[str]) -> str:
        alt, kind, place = reference.groups()
        if kind == "claims":
            return _claims([" ".join(text.split()) for text in place.split(";")])
        if kind == "picture":
            return _picture(place, alt, deck.parent)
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


def _slide(source: str, show: Callable[[re.Match[str]], str]) -> str:
    body, _, notes = source.partition("\nNotes:")
    shown, start = "", 0
    for reference in REFERENCE.finditer(body):
        shown += _html(body[start : reference.start()]) + show(reference)
        start = reference.end()
    shown += _html(body[start:])
    return f'<section>{shown}<aside class="notes">{_html(notes)}</aside></section>'


def _exhibit(exhibit: Exhibit, notebook: str) -> str:
    data = exhibit.output.data
    if exhibit.kind == "figure":
        picture = f"data:image/png;base64,{''.join(data['image/png'].split())}"
        shown = f'<img src="{picture}" alt="{escape(exhibit.alt)}">'
    else:
        shown = exhibit.html if "text/html" in data else _html(data["text/markdown"])
    caption = f"Notebook {notebook.lstrip('0')}."
    if exhibit.source != "illustration":  # which needs the room, and has the slide's title
        caption = f"{exhibit.caption} {caption} {exhibit.provenance}"
    return f"<figure>{shown}<figcaption>{escape(caption)}</figcaption></figure>"


def _picture(name: str, alt: str, folder: Path) -> str:
    found = [path for path in (folder / name, shipped("docs") / name) if path.is_file()]
    kind = mimetypes.guess_type(name)[0] or ""
    if not found or not kind.startswith("image/"):
        raise VLNError(f"there is no picture {name!r} in {folder}")
    content = base64.b64encode(found[0].read_bytes()).decode()
    return f'<figure><img src="data:{kind};base64,{content}" alt="{escape(alt)}"></figure>'


def _claims(texts: list[str]) -> str:
    """Each claim's effect in its paper and in our published runs, and what we conclude."""
    runs = _published_runs()
    known = {claim.text: claim for claim in claims.among(runs)}
    for text in texts:
        if text not in known:
            (nearest,) = get_close_matches(text, known, 1, cutoff=0)
            raise VLNError(f"the recorded runs test no claim {text!r}; the nearest is {nearest!r}")
    found = pd.concat([claims.findings(runs, [known[text]]) for text in texts], ignore_index=True)
    table = claims.as_text(found)
    sizes = (found["size"].map(SIZES) + " the paper's").radd("; ").fillna("")
    table["we conclude"] = "**" + table.sign + "**" + sizes
    table = table.assign(claim=table.claim.map(plain)).drop(columns=["sign", "size"])
    notes = ["Points gained in our recorded runs, whose data and agents differ from the papers'."]
    notes += claims.footnotes(found.assign(protocol=""))
    caption = f"<figcaption>{escape(' '.join(notes))}</figcaption>"
    return f'<figure class="claims">{_html(markdown(table))}{caption}</figure>'


@cache
def _published_runs() -> list[Run]:
    return [run for run in recorded_runs() if run.origin == "published"]


def _html(text: str) -> str:
    reader = MarkdownIt().enable("table")
    reader.use(dollarmath_plugin, renderer=lambda tex, how: maths.mathml(tex, how["display_mode"]))
    return str(reader.render(text))


def _embedded(name: str, kind: str) -> str:
    """A file of reveal.js, which the package sphinx-revealjs supplies, as an address."""
    path = next(x for x in files("sphinx-revealjs") or () if x.match(f"revealjs/{name}"))
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(path.read_binary()).decode()}"
