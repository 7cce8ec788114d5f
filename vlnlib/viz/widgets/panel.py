"""What the widgets share: some controls above one picture and one piece of text."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import ipywidgets as ui
from IPython.display import HTML, display
from matplotlib import rc_context
from matplotlib.figure import Figure

from vlnlib.errors import VLNError
from vlnlib.viz.export import files, in_batch

EDGES: dict[str, Any] = {"left": 0.01, "right": 0.99, "top": 0.89, "bottom": 0.01, "wspace": 0.04}
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Panel:
    """Each change replaces the picture. Figures are made without pyplot, so none can pile up."""

    size = (9.0, 3.6)  # inches

    def __init__(self, *rows: Sequence[ui.Widget]) -> None:
        self.picture, self.text = ui.Image(format="png"), ui.HTML()
        self.picture.layout = ui.Layout(max_width="100%", align_self="flex-start")
        self.box = ui.VBox([*(row_of(row) for row in rows), self.picture, self.text])
        self.box.add_class(f"vln-{type(self).__name__}")
        self.refresh()

    def draw(self, figure: Figure) -> str:
        """Draw the present state, and describe it in HTML."""
        raise NotImplementedError

    @rc_context({"figure.constrained_layout.use": False})  # it would draw twice
    def refresh(self, _: object = None) -> None:
        self.figure, png = Figure(self.size), io.BytesIO()
        try:
            text = self.draw(self.figure)
        except VLNError as error:
            self.text.value = paragraph(str(error))
            return
        self.figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        self.picture.value, self.text.value = png.getvalue(), text

    def _ipython_display_(self) -> None:
        """Where the widget can't be shown, as on GitHub, a reader still gets its picture."""
        png = {"image/png": base64.b64encode(self.picture.value).decode()}
        if in_batch():
            display(png | files(self.figure), raw=True)
            display(HTML(self.text.value))
        else:
            # Written out, because ipywidgets 7, which Colab has, has no method that returns it.
            view = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
            display(png | {WIDGET_VIEW: view, "text/plain": type(self).__name__}, raw=True)


def row_of(controls: Sequence[ui.Widget]) -> ui.HBox:
    return ui.HBox(list(controls), layout=ui.Layout(flex_flow="row wrap"))


def button(text: str, action: Callable[[], object]) -> ui.Button:
    made = ui.Button(description=text, layout=ui.Layout(width="auto"))
    made.on_click(lambda _: action())
    return made


def relabel(buttons: Sequence[ui.Button], texts: Sequence[str]) -> None:
    """Give the first buttons these texts, and hide the others."""
    for k, one in enumerate(buttons):
        one.description = texts[k] if k < len(texts) else ""
        one.layout.display = None if k < len(texts) else "none"


def paragraph(text: str) -> str:
    """Plain text as HTML. The class keeps MathJax from reading $ as mathematics."""
    return f"<p class='tex2jax_ignore mathjax_ignore' style='line-height:1.5'>{escape(text)}</p>"


def table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    """Plain cells as an HTML table."""

    def line(cells: Iterable[Any], tag: str) -> str:
        start = f"<{tag} style='padding:0 8px;text-align:left;line-height:1.6'>"
        return "<tr>" + "".join(f"{start}{escape(str(x))}</{tag}>" for x in cells) + "</tr>"

    return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def side_by_side(columns: Sequence[str]) -> str:
    style = f"width:{100 // len(columns)}%;vertical-align:top;text-align:left;padding:0 8px"
    cells = "".join(f"<td style='{style}'>{column}</td>" for column in columns)
    return f"<table style='width:100%;max-width:810px'><tr>{cells}</tr></table>"
