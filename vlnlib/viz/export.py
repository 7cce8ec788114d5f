"""In a batch run, each table also carries its CSV and LaTeX, and each figure its PDF."""

import base64
import io
import os
from typing import Any

import pandas as pd
from IPython import get_ipython
from matplotlib.figure import Figure

from vlnlib.publish.batch import BATCH, FILES

SIGNS = {"γ": r"$\gamma$", "λ": r"$\lambda$", "ε": r"$\epsilon$", "ψ": r"$\psi$", "φ": r"$\phi$"}


def in_batch() -> bool:
    return bool(os.environ.get(BATCH))


def files(thing: pd.DataFrame | Figure) -> dict[str, Any]:
    """The part of an output that `publish.book` turns into files. Nothing outside a batch run."""
    if not in_batch():
        return {}
    if isinstance(thing, Figure):
        pdf = io.BytesIO()
        thing.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        contents = {"pdf": pdf.getvalue()}
    else:
        contents = {"csv": thing.to_csv().encode(), "tex": latex(thing).encode()}
    return {FILES: {suffix: base64.b64encode(x).decode() for suffix, x in contents.items()}}


def latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    text = table.to_latex(escape=True, float_format="%.2f", multirow=False, na_rep="-")
    # After \\ or a rule, a leading [ would be read as an option.
    return str(text).replace("\n[", "\n{}[").translate(str.maketrans(SIGNS))


def attach_files() -> None:
    if shell := get_ipython():
        for kind in (pd.DataFrame, Figure):
            shell.display_formatter.mimebundle_formatter.for_type(kind, files)
