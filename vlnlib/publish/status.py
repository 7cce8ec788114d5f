"""Where each notebook stands after a command, for the summary and the book's index."""

from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from vlnlib.errors import VLNError
from vlnlib.publish.banner import BANNER, executed_at, label
from vlnlib.publish.folder import OutFolder
from vlnlib.publish.notebooks import load, profile, tagged

BLOCKED = "could not get the runs needed"  # how such a problem begins


@dataclass(frozen=True)
class Status:
    name: str
    state: str  # "ran", "failed", "blocked", "old", "damaged" or "not run"
    about: str  # what its copy in the folder shows
    problem: str  # what went wrong at the last attempt
    executed: NotebookNode | None

    @property
    def stem(self) -> str:
        return Path(self.name).stem

    @property
    def warning(self) -> str:
        """For a page that was meant to be replaced, and was not."""
        blocked = self.problem.startswith(BLOCKED)
        return f"This page is old. A later attempt {self.problem}" if blocked else ""


def status_of(out: OutFolder, name: str, attempted: bool) -> Status:
    """`attempted` is whether this command was asked to execute the notebook."""
    problem, executed, state, about = out.problems.get(name, ""), None, "not run", ""
    try:
        if (out.path / name).exists() and "papermill" in (found := load(out.path / name)).metadata:
            executed = found
    except VLNError:
        state, about = "damaged", "Its executed copy cannot be read; run it again"
    if executed:
        state, shown = "old", profile(executed)
        about = f"{f'Profile {shown}' if shown else 'No profile'}, {executed_at(executed)}"
        if name in out.written and not out.untouched(name):
            about += ", saved again since"
        if not any(tagged(cell, BANNER) for cell in executed.cells):
            label(executed, {})
    if attempted and problem.startswith(BLOCKED):
        state, about = "blocked", f"Its copy is old. {about}" if executed else ""
    elif attempted:
        state = "failed" if problem else "ran"
    elif problem:
        about += f"{'. ' * bool(about)}Its last attempt failed"
    return Status(name, state, about, problem, executed)
