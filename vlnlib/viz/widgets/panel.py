"""What the widgets share: some controls, and under them one picture between two pieces of text."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

import ipywidgets as ui
from IPython.display import HTML, display
from matplotlib import rc_context
from matplotlib.figure import Figure

from vlnlib.errors import VLNError
from vlnlib.metrics import METRICS
from vlnlib.viz.export import files, in_batch, metadata

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
WIDTH = "830px"  # what JupyterLab leaves for an output on a screen 1280 pixels wide
UNITS = dict.fromkeys(METRICS["streets"] + METRICS["rooms"], "%") | dict(SPD="hops", TL="m", NE="m")
SAVED = "This is a saved picture of a widget. Run the notebook to get its controls."


class Texts(NamedTuple):
    """HTML for above the picture, where it stays in sight with the controls, and for below it."""

    above: str
    below: str = ""


class Panel:
    """Each change replaces the picture. Figures are made without pyplot, so none can pile up.

    The controls come first, so that nothing that changes its size can move them.
    """

    size = (9.2, 3.6)  # inches

    def __init__(self, *rows: Sequence[ui.Widget]) -> None:
        self.text, self.picture, self.details = ui.HTML(), ui.Image(format="png"), ui.HTML()
        self.picture.layout = ui.Layout(max_width="100%", align_self="flex-start")
        self.twin = f"vln-twin-{self.picture.model_id}"
        hide = ui.HTML(f"<style>.{self.twin} {{display: none}}</style>", layout={"display": "none"})
        parts = [*map(row_of, rows), self.text, self.picture, self.details, hide]
        self.box = ui.VBox(parts, layout=ui.Layout(max_width=WIDTH))
        self.box.add_class(f"vln-{type(self).__name__}")
        self.refresh()

    def draw(self, figure: Figure) -> Texts:
        """Draw the present state, and describe it."""
        raise NotImplementedError

    # A constrained layout would draw twice, and a $ in a label is a dollar.
    @rc_context({"figure.constrained_layout.use": False, "text.parse_math": False})
    def refresh(self, _: object = None) -> None:
        self.figure, png = Figure(self.size), io.BytesIO()
        try:
            texts = self.draw(self.figure)
        except VLNError as error:
            self.figure.clear()
            texts = Texts(paragraph(str(error)))
        if not self.figure.axes:
            self.figure.set_size_inches(1, 0.1)
        self.figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        self.picture.value = png.getvalue()
        self.details.value, self.text.value = texts.below, texts.above

    def _ipython_display_(self) -> None:
        if in_batch():
            png = {"image/png": base64.b64encode(self.picture.value).decode()}
            display(HTML(self.text.value))
            display(png | files(self.figure), raw=True, metadata=metadata(self.figure))
            if self.details.value:
                display(HTML(self.details.value))
        else:
            # Written out, because ipywidgets 7, which Colab has, has no method that returns it.
            view = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
            display({WIDGET_VIEW: view, "text/plain": type(self).__name__}, raw=True)
            display(HTML(self._first_view()))

    def _first_view(self) -> str:
        """A plain copy, which is saved with the notebook and outlives the kernel.

        A live widget hides it. In turn it hides JupyterLab's complaint about a dead widget.
        """
        output, live = ".jp-OutputArea-child", f".vln-{type(self).__name__}"
        dead = f"{output}:has(+ {output} .{self.twin}):not(:has({live}))"
        picture = image(self.picture.value, "The widget's first view")
        return (
            f"<div class='{self.twin}'><style>{dead} {{display: none}}</style>{paragraph(SAVED)}"
            f"{self.text.value}{picture}{self.details.value}</div>"
        )


class Pad:
    """A button for each of eight directions, clockwise from ahead. Each always keeps its place.

    A direction without an exit is greyed out. One with several gets more buttons underneath.
    """

    def __init__(self, names: Sequence[str], go: Callable[[int], object]) -> None:
        self.names, self.go = names, go
        self.exits: list[list[int]] = [[] for _ in names]
        self.columns = [ui.VBox(layout=ui.Layout(width="12.5%", margin="0")) for _ in names]
        self.row = self.columns[5:] + self.columns[:5]  # from left to right, as in the pictures

    def offer(self, directions: Sequence[int], numbered: bool = False) -> None:
        """Exit k lies in `directions[k]`."""
        for way, (name, column) in enumerate(zip(self.names, self.columns, strict=True)):
            exits = self.exits[way] = [k for k, found in enumerate(directions) if found == way]
            while len(column.children) < max(len(exits), 1):
                column.children += (button("", partial(self._press, way, len(column.children))),)
            for i, one in enumerate(column.children):
                one.disabled = i >= len(exits)
                one.description = f"{exits[i] + 1}: {name}" if numbered and exits[i:] else name
                one.layout.display = "none" if i and one.disabled else None

    def _press(self, way: int, i: int) -> None:
        if i < len(self.exits[way]):  # a fast second click may come before the button is greyed
            self.go(self.exits[way][i])


def row_of(controls: Sequence[ui.Widget]) -> ui.HBox:
    return ui.HBox(list(controls), layout=ui.Layout(flex_flow="row wrap"))


def button(text: str, action: Callable[[], object]) -> ui.Button:
    layout = ui.Layout(width="auto", min_width="90px", padding="0 4px")
    made = ui.Button(description=text, layout=layout)
    made.on_click(lambda _: action())
    return made


def with_unit(name: str) -> str:
    """A score's name with its unit. Any other name stays as it is."""
    return f"{name} ({UNITS[name]})" if name in UNITS else name


def paragraph(text: str, lead: str = "", html: str = "") -> str:
    """Plain text as HTML, after a bold `lead`. The class keeps MathJax from reading $ as maths."""
    content = f"<b>{escape(lead)}</b> " * bool(lead) + escape(text) + html
    style = "line-height:1.5;margin:2px 0"
    return f"<p class='tex2jax_ignore mathjax_ignore' style='{style}'>{content}</p>" * bool(content)


def image(png: bytes, alt: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f"<img src='{source}' alt='{escape(alt)}' style='max-width:100%'>"


def table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    """Plain cells as an HTML table."""

    def line(cells: Iterable[Any], tag: str) -> str:
        start = f"<{tag} style='padding:0 8px;text-align:left;vertical-align:top;line-height:1.6'>"
        return "<tr>" + "".join(f"{start}{escape(str(x))}</{tag}>" for x in cells) + "</tr>"

    lines = line(header, "th") + "".join(line(row, "td") for row in rows)
    return f"<table class='tex2jax_ignore mathjax_ignore' style='margin-left:0'>{lines}</table>"


def side_by_side(columns: Sequence[str]) -> str:
    """On a narrow screen the columns follow each other."""
    column = "flex:1 1 240px;min-width:0;overflow-wrap:anywhere"
    cells = "".join(f"<div style='{column}'>{x}</div>" for x in columns)
    return f"<div style='display:flex;flex-wrap:wrap;gap:0 16px;max-width:{WIDTH}'>{cells}</div>"
