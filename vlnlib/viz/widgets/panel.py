"""What the widgets share: Python answers questions, and `widgets.js` draws the answers.

A question is a JSON list, such as `["frame",["test-3"],0]`: a method's name, and its arguments. Its
answer depends on nothing else. So a notebook can ask its kernel, and the book can look the same
answers up in a recording.
"""

import base64
import io
import json
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import HTML, display
from matplotlib import rc_context
from matplotlib.figure import Figure

from vlnlib.errors import VLNError
from vlnlib.files import read_text
from vlnlib.viz.export import files, in_batch, metadata
from vlnlib.viz.widgets.markup import Texts, image, paragraph

SCRIPT, STYLE = Path(__file__).with_name("widgets.js"), Path(__file__).with_name("widgets.css")
SAVED = "This is a saved picture of a widget. Run the notebook to get its controls."
Json = dict[str, Any]


def question(name: str, *arguments: Any) -> str:
    """Spelt as the browser spells it."""
    return json.dumps([name, *arguments], separators=(",", ":"), ensure_ascii=False)


class Panel:
    """A widget. Where nothing can run, as on GitHub, its *still* shows its first view."""

    questions: tuple[str, ...] = ()  # the methods that the browser may call
    size = (9.2, 3.6)  # of the still, in inches

    def opening(self) -> Json:
        """What the browser starts from. Its "kind" names the function that draws the widget."""
        raise NotImplementedError

    def draw_still(self, figure: Figure) -> Texts:
        raise NotImplementedError

    def recording(self) -> Json | str | None:
        """What the book plays in place of the still: a recording, or the name of a shipped one."""
        return None

    def answer(self, asked: str) -> Any:
        name, *arguments = json.loads(asked)
        if name not in self.questions:
            raise VLNError(f"{type(self).__name__} answers {self.questions}; got {name!r}")
        return getattr(self, name)(*arguments)

    # The stills place their own axes, and a $ in a label is a dollar.
    @rc_context({"figure.constrained_layout.use": False, "text.parse_math": False})
    def still(self) -> tuple[Texts, Figure, bytes]:
        """The first view's texts, and its picture as a figure and as a PNG file."""
        figure, png = Figure(self.size), io.BytesIO()
        try:
            texts = self.draw_still(figure)
        except VLNError as error:
            figure.clear()
            texts = Texts(paragraph(str(error)))
        if not figure.axes:
            figure.set_size_inches(1, 0.1)
        figure.savefig(png, format="png")
        return texts, figure, png.getvalue()

    def _ipython_display_(self) -> None:
        texts, figure, png = self.still()
        if in_batch():
            about, beside = metadata(figure), {"vlnlib": {"still": True}}
            about["vlnlib"]["recording"] = self.recording()
            picture = {"image/png": base64.b64encode(png).decode()} | files(figure)
            display(HTML(texts.above), metadata=beside)
            display(picture, raw=True, metadata=about)
            if texts.below:
                display(HTML(texts.below), metadata=beside)
        else:
            live = Live(self)
            display(live)
            display(HTML(_twin(live.model_id, texts, png)))


class Live(anywidget.AnyWidget):
    """Carries questions and answers. They are messages, so no notebook saves them as its state."""

    _esm, _css = read_text(SCRIPT), read_text(STYLE)
    opening = traitlets.Dict().tag(sync=True)

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self.panel, self.opening = panel, panel.opening() | {"id": self.model_id}
        self.on_msg(self._reply)

    def __repr__(self) -> str:
        return type(self.panel).__name__

    def _reply(self, _: object, message: Json, __: object) -> None:
        try:
            self.send(message | {"answer": self.panel.answer(message["question"])})
        except Exception as error:  # the browser would otherwise wait for ever, and say nothing
            kind = "" if isinstance(error, VLNError) else f"{type(error).__name__}: "
            self.send(message | {"problem": f"{kind}{error}"})


def _twin(name: str, texts: Texts, png: bytes) -> str:
    """The still as plain HTML, which is saved with the notebook and outlives the kernel.

    A live widget hides it. In turn it hides JupyterLab's complaint about a dead widget.
    """
    output = ".jp-OutputArea-child"
    dead = f"{output}:has(+ {output} .vln-twin-{name}):not(:has(.vln))"
    picture = image(png, "The widget's first view")
    return (
        f"<div class='vln-twin-{name}'><style>{dead} {{display: none}}</style>{paragraph(SAVED)}"
        f"{texts.above}{picture}{texts.below}</div>"
    )
