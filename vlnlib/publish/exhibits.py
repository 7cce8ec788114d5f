"""A notebook's tables and figures: what each is called, and where its numbers come from.

A code cell names them in its metadata, in the order of its outputs:

    "exhibits": {"figures": [{"name", "caption", "alt", "source", "split"}], "tables": [...]}

That is written once, for every profile. So what an output's own metadata says of its runs, or for
a table that of the captions above it, comes first.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from nbformat import NotebookNode

from vlnlib.attribution import SOURCES, Attribution, of_runs
from vlnlib.publish.notebooks import kept, profile

Output = tuple[NotebookNode, str, list[dict[str, Any]]]
INTERVAL = re.compile(r"\[-?[\d.]+, -?[\d.]+\](?=</td>)")
NO_DESCRIPTION = "A figure with no description."
OF_NOTEBOOK = "notebook"  # an entry's profile, if it shows the data of the notebook's own profile


@dataclass(frozen=True)
class Exhibit(Attribution):
    output: NotebookNode
    kind: str  # "figure" or "table"
    number: int  # among those of its kind in the notebook, from 1
    alt: str

    @property
    def html(self) -> str:
        """A DataFrame's table on one line, with its intervals marked so that they stay whole."""
        table = re.sub(r"(?s)<style.*?</style>", "", self.output.data["text/html"])
        return INTERVAL.sub(r'<small class="interval">\g<0></small>', " ".join(table.splitlines()))


def exhibits_of(notebook: NotebookNode) -> list[Exhibit]:
    """The tables and figures among the outputs of an executed notebook, in order."""
    found: list[Exhibit] = []
    numbers = Counter[str]()
    for cell in notebook.cells:
        outputs = list(_tables_and_figures(cell))
        entries = {kind: iter(_entries(cell, kind, outputs)) for kind in ("figure", "table")}
        for output, kind, said in outputs:
            numbers[kind] += 1
            entry = next(entries[kind], {})
            runs = kept(output).get("provenance")
            runs = runs or [group for one in said for group in one.get("provenance", [])]
            source = entry.get("source", "ours" if runs else "")
            source = next((one["source"] for one in said if "source" in one), source)
            exhibit = Exhibit(
                output=output,
                kind=kind,
                number=numbers[kind],
                name=_free_name(entry.get("name", ""), f"{kind}-{numbers[kind]}", kind, found),
                caption=entry.get("caption", ""),
                alt=entry.get("alt") or kept(output).get("title") or NO_DESCRIPTION,
                source=source if source in SOURCES else "",
                **(of_runs(runs) if runs else _stated(entry, source, notebook)),
            )
            found.append(exhibit)
    return found


def _tables_and_figures(cell: NotebookNode) -> Iterator[Output]:
    """Each with its kind, and with what is `kept` of the captions above a table."""
    captions: list[dict[str, Any]] = []
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        is_table = "csv" in kept(output) or data.get("text/markdown", "").startswith("| ")
        if "image/png" in data:
            yield output, "figure", []
        elif is_table or 'class="dataframe' in data.get("text/html", ""):
            yield output, "table", captions
            captions = []
        else:
            captions.append(kept(output))


def _stated(entry: dict[str, str], source: str, notebook: NotebookNode) -> dict[str, str]:
    """The profile and split of an output that shows no runs, as its cell gives them."""
    stated = entry.get("profile") or ("" if source in ("paper", "illustration") else "not stated")
    if stated == OF_NOTEBOOK:
        stated = profile(notebook)
    split = entry.get("split", "not stated")
    return {"profile": stated or "none", "split": split or "none", "caution": ""}


def _entries(cell: NotebookNode, kind: str, outputs: list[Output]) -> list[dict[str, str]]:
    """The cell's entries for this kind. None if they don't fit: a wrong caption would mislead."""
    declared: Any = cell.metadata.get("exhibits")
    try:
        entries = [{key: str(x) for key, x in entry.items()} for entry in declared[f"{kind}s"]]
    except (KeyError, TypeError, AttributeError):
        return []
    shown = sum(own == kind for _, own, _ in outputs)
    if len(entries) > shown:  # a paper's table is not shown beside scores in a generated world
        entries = [entry for entry in entries if entry.get("source") != "paper"]
    return entries if len(entries) == shown else []


def _free_name(wanted: str, default: str, kind: str, others: list[Exhibit]) -> str:
    """Fit to be a file's name. Copying a cell copies its metadata, so names may repeat."""
    name = "-".join(re.findall("[a-z0-9]+", wanted.lower()))[:80] or default
    taken = {other.name for other in others if other.kind == kind}
    return next(x for n in count(1) if (x := name + f"-{n}" * (n > 1)) not in taken)
