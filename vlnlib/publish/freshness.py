"""Whether a notebook's saved outputs still come from its code and from the recorded runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from vlnlib.files import digest
from vlnlib.records import Run

FORMAT = 1


def stamp(path: Path, runs: Sequence[Run]) -> dict[str, Any]:
    """What outputs are made from. Publishing saves it in the notebook's metadata."""
    code = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    records = sorted(digest(run.record) for run in runs if run.record["profile"] == "study")
    return {"format": FORMAT, "code": digest(code)[:16], "runs": digest(records)[:16]}


def changed_since_saved(path: Path, runs: Sequence[Run]) -> list[str]:
    """Which of "code" and "runs" are no longer those behind the notebook's outputs."""
    saved, now = nbformat.read(path, 4).metadata.get("vlnlib", {}), stamp(path, runs)
    return [part for part in ("code", "runs") if saved.get(part) != now[part]]
