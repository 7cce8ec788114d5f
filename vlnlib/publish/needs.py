"""Getting what notebooks need, so that a run or data set that cannot be had holds up little."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from vlnlib.datasets.catalogue import check_files
from vlnlib.errors import MissingData, VLNError, command
from vlnlib.progress import announce
from vlnlib.publish.notebooks import tagged
from vlnlib.publish.status import code, notice
from vlnlib.records import RECORD, Run
from vlnlib.study.experiments import Job, get_profile
from vlnlib.study.jobs import get_runs
from vlnlib.study.stores import find


def gather_runs(needs: Sequence[Sequence[Job]], **how: Any) -> list[list[Run] | str]:
    """For each notebook's jobs, their runs, or else the reason why one of them cannot be had."""
    get_runs([], **how)  # a bad --jobs or --device is no notebook's fault, and ends the command
    began, everything = time.time(), list(dict.fromkeys(job for own in needs for job in own))
    runs: dict[Job, Run] = {}
    reasons: dict[frozenset[Job], str] = {}

    def attempt(jobs: Sequence[Job]) -> str:
        todo = [job for job in jobs if job not in runs]
        if todo and frozenset(todo) not in reasons:
            try:
                runs.update(zip(todo, get_runs(todo, report=announce, **how), strict=True))
            except Exception as error:
                if how.get("scheduler") and how["scheduler"] in str(error):
                    raise  # the cluster is out of reach, and each attempt would wait for it anew
                runs.update(_finished_since(began, todo))
                kind = "" if isinstance(error, VLNError) else f"{type(error).__name__}: "
                reasons[frozenset(job for job in todo if job not in runs)] = f"{kind}{error}"
        missing = frozenset(job for job in todo if job not in runs)
        return reasons[missing] if missing else ""

    # All at once keeps every core busy, and states the whole cost first.
    if attempt(everything) and sum(map(bool, needs)) > 1:
        announce("A run cannot be had. Going on, a notebook at a time, with those that can.")
    return [attempt(own) or [runs[job] for job in own] for own in needs]


def _finished_since(began: float, jobs: Sequence[Job]) -> dict[Job, Run]:
    """What a failed attempt did finish, which `--retrain` would otherwise train once more."""
    runs = {}
    for job in jobs:
        with suppress(VLNError):
            if (run := find(job)) and (run.folder / RECORD).stat().st_mtime >= began:
                runs[job] = run
    return runs


def check_profile_data(profile: str) -> None:
    chosen = get_profile(profile)
    for settings in (chosen.streets, chosen.rooms):
        check_files(settings["dataset"])


def without_data(notebook: NotebookNode, parameters: dict[str, Any]) -> NotebookNode:
    """Under `study` with no real data, a note takes the place of each cell tagged `needs-data`."""
    try:
        if parameters.get("profile") == "study":
            check_profile_data("study")
        return notebook
    except MissingData:
        note = (
            f"This cell was left out, as it needs the real data: {code(command('data', 'fetch'))}"
        )
        cells = [
            new_markdown_cell(notice(note).source) if tagged(cell, "needs-data") else cell
            for cell in notebook.cells
        ]
        return NotebookNode(notebook, cells=cells)
