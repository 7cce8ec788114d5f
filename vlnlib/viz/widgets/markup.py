"""Plain text as HTML. The styles are in the tags, because saved outputs have no style sheet."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

from vlnlib.metrics import METRICS

UNITS = dict.fromkeys(METRICS["streets"] + METRICS["rooms"], "%") | dict(SPD="hops", TL="m", NE="m")
NO_MATHS = "class='tex2jax_ignore mathjax_ignore'"  # keeps MathJax from reading $ as mathematics


class Texts(NamedTuple):
    """HTML for above a picture, and for below it."""

    above: str
    below: str = ""


def with_unit(name: str) -> str:
    """A score's name with its unit. Any other name stays as it is."""
    return f"{name} ({UNITS[name]})" if name in UNITS else name


def paragraph(text: str, lead: str = "", html: str = "") -> str:
    """Plain text after a bold `lead`, and before some ready `html`."""
    content = (f"<b>{escape(lead)}</b> " if lead else "") + escape(text) + html
    return f"<p {NO_MATHS} style='margin:2px 0'>{content}</p>" if content else ""


def data_address(content: bytes, kind: str) -> str:
    """An address that holds the picture itself. `kind` is "png", for one."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def image(png: bytes, alt: str) -> str:
    return f"<img src='{data_address(png, 'png')}' alt='{escape(alt)}' style='max-width:100%'>"


def table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    """Plain cells as a table."""

    def line(cells: Iterable[Any], tag: str) -> str:
        start = f"<{tag} style='padding:0 8px;text-align:left;vertical-align:top'>"
        return "<tr>" + "".join(f"{start}{escape(str(x))}</{tag}>" for x in cells) + "</tr>"

    lines = line(header, "th") + "".join(line(row, "td") for row in rows)
    return f"<table {NO_MATHS} style='margin-left:0'>{lines}</table>"


def side_by_side(columns: Sequence[str]) -> str:
    """On a narrow screen the columns follow each other."""
    column = "flex:1 1 240px;min-width:0;overflow-wrap:anywhere"
    cells = "".join(f"<div style='{column}'>{x}</div>" for x in columns)
    return f"<div style='display:flex;flex-wrap:wrap;gap:0 16px;max-width:830px'>{cells}</div>"
