"""A notebook's tables and figures: what each is called, and where its numbers come from.

A code cell names them in its metadata, in the order of its outputs:

    "exhibits": {"figures": [{"name", "caption", "alt", "source", "split"}], "tables": [...]}
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from nbformat import NotebookNode

from vlnlib.publish.banner import profile

SOURCES = {
    "ours": "Our numbers, not a paper's.",
    "paper": "A paper's numbers, not ours.",
    "both": "Our numbers, beside a paper's.",
    "illustration": "An illustration, not a result.",
    "": "The notebook does not say whose numbers these are.",
}
# What `viz.describe`, `viz.introduce` and `viz.show_paper` say. These come from the runs
# themselves, so they overrule the cell's metadata, which was written for the `study` profile.
DESCRIBED = re.compile(r"(\w+(?: and \w+)*) profile; ([^;\n]+) ([^;\s]+);")
INTRODUCED = re.compile(r"\*The results below come from [^`]*`(\w+)`")
PUBLISHED = "***The paper's numbers, not ours:***"


@dataclass(frozen=True)
class Exhibit:
    output: NotebookNode
    kind: str  # "figure" or "table"
    number: int  # among those of its kind in the notebook, from 1
    name: str
    caption: str
    alt: str
    source: str  # a key of SOURCES
    profile: str
    split: str

    @property
    def provenance(self) -> str:
        return f"{SOURCES[self.source]} Profile: {self.profile}. Split: {self.split}."


def exhibits_of(notebook: NotebookNode) -> list[Exhibit]:
    """The tables and figures among the outputs of an executed notebook, in order."""
    found: list[Exhibit] = []
    numbers, shown = Counter[str](), profile(notebook) or "none"
    for cell in notebook.cells:
        outputs = list(_with_what_is_said(cell))
        entries = {kind: iter(_entries(cell, kind, outputs)) for kind in ("figure", "table")}
        for output, kind, said in outputs:
            if introduced := INTRODUCED.search(said):
                shown = introduced[1]
            if not kind:
                continue
            numbers[kind] += 1
            entry, title = next(entries[kind], {}), kept(output).get("title", "")
            described = DESCRIBED.findall(title) or DESCRIBED.findall(said)
            source = "paper" if PUBLISHED in said else entry.get("source", "ours" * bool(described))
            splits = (f"{data} {split}" for _, data, split in described)
            exhibit = Exhibit(
                output,
                kind,
                numbers[kind],
                name=_free_name(entry.get("name", ""), f"{kind}-{numbers[kind]}", kind, found),
                caption=entry.get("caption", ""),
                alt=entry.get("alt") or title or "A figure with no description.",
                source=source if source in SOURCES else "",
                profile=_both(name for name, _, _ in described) or entry.get("profile") or shown,
                split=_both(splits) or entry.get("split", "not stated") or "none",
            )
            found.append(exhibit)
    return found


def kept(output: NotebookNode) -> dict[str, str]:
    """What the runner keeps with an output: a table's `csv` and `tex`, or a figure's `title`."""
    return dict(output.get("metadata", {}).get("vlnlib", {}))


def _with_what_is_said(cell: NotebookNode) -> Iterator[tuple[NotebookNode, str, str]]:
    """Each output, its kind, and the cell's sentences since the table or figure before it."""
    said = ""
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        markdown = data.get("text/markdown", "")
        is_table = "csv" in kept(output) or markdown.startswith("| ")
        is_table |= 'class="dataframe"' in data.get("text/html", "")
        kind = "figure" if "image/png" in data else "table" if is_table else ""
        said += "" if kind else f"{markdown}\n"
        yield output, kind, said
        said = "" if kind else said


def _entries(
    cell: NotebookNode, kind: str, outputs: list[tuple[NotebookNode, str, str]]
) -> list[dict[str, str]]:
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


def _both(texts: Iterator[str]) -> str:
    return " and ".join(dict.fromkeys(texts))
