"""Saving one table or figure for a paper."""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from vlnlib.analysis.provenance import provenance
from vlnlib.attribution import SUFFIXES, Attribution, attributed, of_runs
from vlnlib.errors import VLNError
from vlnlib.files import user_path, write_atomically
from vlnlib.records import Run
from vlnlib.viz.export import as_latex, csv, latex, metadata


def save(
    thing: pd.DataFrame | Figure,
    path: Path | str,
    caption: str = "",
    runs: Sequence[Run] = (),
    split: str = "",
) -> None:
    """Write a table as .tex or .csv, or a figure as .pdf or .png, and say which runs it shows.

    What `viz` makes knows its runs. For a table or figure of your own, give `runs` and `split`.
    """
    if not isinstance(thing, pd.DataFrame | Figure):
        raise VLNError(f"can save a DataFrame or a Figure, but not {type(thing).__name__}")
    if not isinstance(path, Path | str) or not isinstance(caption, str):
        raise VLNError("give the table or figure first, then its path, and then its caption")
    path, kind = user_path(path), "figure" if isinstance(thing, Figure) else "table"
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in SUFFIXES[kind]:
        raise VLNError(f"{path}: a {kind}'s name must end in .{' or .'.join(SUFFIXES[kind])}")

    known = metadata(thing)["vlnlib"] if isinstance(thing, Figure) else thing.attrs
    groups = provenance(runs, split) or known.get("provenance", [])
    caption = caption or known.get("caption", "")
    about = Attribution(path.stem, caption, "ours" if groups else "", **of_runs(groups))
    content = _content(thing, suffix, about)
    shown = about.description if groups else caption
    write_atomically(path, attributed(content, suffix, about, shown))


def _content(thing: pd.DataFrame | Figure, suffix: str, about: Attribution) -> bytes:
    if isinstance(thing, Figure):
        file = io.BytesIO()
        thing.savefig(file, format=suffix, dpi=200, bbox_inches="tight")
        return file.getvalue()
    if suffix == "csv":
        return csv(thing).encode()
    caption = " ".join(f"{about.caption} {about.caution}".split())
    label = "".join(x if x.isascii() and x.isalnum() else "-" for x in about.name)
    heading = f"\\caption{{{as_latex(caption)}}}\n\\label{{tab:{label}}}\n"
    return f"\\begin{{table}}\n\\centering\n{heading}{latex(thing)}\\end{{table}}\n".encode()
