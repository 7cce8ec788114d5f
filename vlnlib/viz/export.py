"""What outputs carry for the book: which runs they show, and in a batch run their files."""

import base64
import io
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from matplotlib.figure import Figure

from vlnlib.analysis.provenance import provenance
from vlnlib.datasets import Dataset
from vlnlib.datasets.catalogue import is_generated
from vlnlib.outputs import BATCH, FILES, SHOW_TEXT
from vlnlib.records import Run

_SHOWN: WeakKeyDictionary[Figure, list[dict[str, str]]] = WeakKeyDictionary()

# LaTeX's names for signs that it sets only in mathematics. In text, < would come out as ¡.
SIGNS = dict(
    pair.split(":")
    for pair in r"""<:< >:> |:| −:- ±:\pm ×:\times ·:\cdot ≤:\leq ≥:\geq ≈:\approx ≠:\neq ∞:\infty
    →:\to ←:\leftarrow ↑:\uparrow ↓:\downarrow †:\dagger ‡:\ddagger °:^\circ ⚠:(!) √:\surd
    ∈:\in ∑:\sum ϵ:\epsilon ϕ:\phi ς:\varsigma µ:\mu ο:o Α:A Β:B Ε:E Ζ:Z Η:H Ι:I Κ:K Μ:M Ν:N Ο:O
    Ρ:P Τ:T Χ:X""".split()  # noqa: SIM905
)


def in_batch() -> bool:
    return bool(os.environ.get(BATCH))


def may_quote(dataset: Dataset) -> bool:
    """Whether its sentences and captions may be printed.

    Real ones are licensed, and a batch run makes a book to pass on. So there they are left out,
    unless the run was given `-p show_text true`.
    """
    return is_generated(dataset.name) or not in_batch() or bool(os.environ.get(SHOW_TEXT))


def label_figure(runs: Sequence[Run], split: str = "", figure: Figure | None = None) -> None:
    """Note that a figure, by default the current one, shows these runs on this split."""
    _SHOWN.setdefault(figure or plt.gcf(), []).extend(provenance(runs, split))


def metadata(shown: Figure | list[dict[str, str]]) -> dict[str, Any]:
    """The metadata of an output: the `provenance` that is given, or that of a figure."""
    entries = _SHOWN.get(shown, []) if isinstance(shown, Figure) else shown
    return {"vlnlib": {"provenance": [x for k, x in enumerate(entries) if x not in entries[:k]]}}


def files(thing: pd.DataFrame | Figure) -> dict[str, Any]:
    """The part of an output that `publish.exports` turns into files. Nothing outside a batch."""
    if not in_batch():
        return {}
    if isinstance(thing, Figure):
        pdf = io.BytesIO()
        thing.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        titles = [thing.get_suptitle(), *(ax.get_title() for ax in thing.axes)]
        contents = {"pdf": pdf.getvalue(), "title": "\n".join(filter(None, titles)).encode()}
    else:
        contents = {"csv": csv(thing).encode(), "tex": latex(thing).encode()}
    return {FILES: {part: base64.b64encode(x).decode() for part, x in contents.items()}}


def csv(table: pd.DataFrame) -> str:
    text = table.to_csv(lineterminator="\n")
    return re.sub(r"(?<![^,\n])-0\.0(?![^,\n])", "0.0", text)  # a cell that is only -0.0


def as_latex(text: str) -> str:
    """One line of text, escaped as a table's cell would be."""
    rows = latex(pd.DataFrame([text])).splitlines()
    return rows[rows.index(r"\midrule") + 1].removeprefix("0 & ").removesuffix(r" \\")


def latex(table: pd.DataFrame) -> str:
    """A tabular that needs only the booktabs package."""
    text = table.to_latex(escape=True, float_format="{:z.2f}".format, multirow=False, na_rep="-")
    # After \\ or a rule, a leading [ or * would be read as an option.
    text = re.sub(r"\n(?=[\[*])", "\n{}", text)
    return re.sub(r"[<>|]|[^\x00-\x7f]", lambda found: _character(found[0]), text)


def _character(sign: str) -> str:
    """LaTeX for one character. One that its usual fonts lack is given by its Unicode number."""
    name, base = unicodedata.name(sign, ""), unicodedata.normalize("NFKD", sign)[0]
    if sign in SIGNS:
        return f"${SIGNS[sign]}$"
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name):
        letter = greek[2].lower().replace("lamda", "lambda")
        return f"$\\{letter if greek[1] == 'SMALL' else letter.title()}$"
    if script := re.match("(SUB|SUPER)SCRIPT", name):
        return f"\\text{script[1].lower()}script{{{base if base.isascii() else _character(base)}}}"
    if sign in "–—‘’“”…•ßæœøłÆŒØŁ" or (base.isascii() and "À" <= sign <= "ÿ"):
        return sign
    if base == " " or (name.startswith("LATIN") and base.isascii()):
        return base
    return f"(U+{ord(sign):04X})"


def attach_files() -> None:
    if shell := get_ipython():
        formatter = shell.display_formatter.mimebundle_formatter
        formatter.for_type(pd.DataFrame, files)
        formatter.for_type(Figure, lambda figure: (files(figure), metadata(figure)))
