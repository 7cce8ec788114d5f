"""`--publish`: saving outputs in the checkout's notebooks/, and their runs in results/."""

import base64
import copy
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from vlnlib.errors import VLNError
from vlnlib.files import digest, shipped, write_atomically
from vlnlib.publish.notebooks import Notebook, load, tagged
from vlnlib.records import EPISODES, RECORD, Run
from vlnlib.training.checkpoint import WEIGHTS

FORMAT = 1
# The experiments whose first seed is shipped with its agent, for the cases and the widgets.
WITH_WEIGHTS = (
    "arc", "arc-l2stop", "press-lstm", "press-bert", "scout-streets", "scout-rooms",
    "houses-pixels",
)  # fmt: skip


def publish(notebook: Notebook, executed: NotebookNode, runs: Sequence[Run]) -> None:
    """The runs take the place of older ones of the same experiment and seed."""
    if load(notebook.path) != notebook.content:
        raise VLNError("it was changed while it ran; run it again")
    saved = tidy(executed, notebook.content, stamp(notebook.path, runs))
    write_atomically(notebook.path, f"{nbformat.writes(saved)}\n".encode())
    store = shipped("results") / "study"
    for run in runs:
        if run.record["profile"] == "study" and run.folder.parent != store:
            shipped_whole = run.experiment in WITH_WEIGHTS and run.config.seed == 0
            for name in (EPISODES, RECORD, WEIGHTS) if shipped_whole else (EPISODES, RECORD):
                write_atomically(store / run.folder.name / name, (run.folder / name).read_bytes())
            for older in store.glob(f"{run.folder.name.rpartition('-')[0]}-*"):
                if older.name != run.folder.name and Run.load(older).experiment == run.experiment:
                    shutil.rmtree(older)
    for cell in saved.cells:
        if tagged(cell, "readme"):
            picture = base64.b64decode(cell.outputs[-1].data["image/png"])
            write_atomically(shipped("docs") / "findings.png", picture)


def tidy(executed: NotebookNode, source: NotebookNode, stamp: dict[str, Any]) -> NotebookNode:
    """`source` with the outputs of `executed`, fit for version control.

    As opened it runs its own parameters, and it holds no times, paths or widget state.
    """
    saved = copy.deepcopy(source)
    outputs = {cell.id: cell.get("outputs") for cell in executed.cells}
    for count, cell in enumerate((c for c in saved.cells if c.cell_type == "code"), 1):
        cell.outputs, cell.execution_count = outputs[cell.id], count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    saved.metadata.pop("widgets", None)
    saved.metadata["vlnlib"] = stamp
    return saved


def stamp(path: Path, runs: Sequence[Run]) -> dict[str, Any]:
    """What outputs are made from. Publishing saves it in the notebook's metadata."""
    code = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    records = sorted(digest(run.record) for run in runs if run.record["profile"] == "study")
    return {"format": FORMAT, "code": digest(code)[:16], "runs": digest(records)[:16]}


def changed_since_saved(path: Path, runs: Sequence[Run]) -> list[str]:
    """Which of "code" and "runs" are no longer those behind the notebook's outputs."""
    saved, now = nbformat.read(path, 4).metadata.get("vlnlib", {}), stamp(path, runs)
    return [part for part in ("code", "runs") if saved.get(part) != now[part]]
