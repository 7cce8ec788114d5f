"""Where each notebook stands after a command: for its banner, the summary and the book."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from vlnlib.errors import VLNError
from vlnlib.outputs import plain
from vlnlib.publish.folder import OutFolder
from vlnlib.publish.notebooks import kept, load, profile, tagged

BLOCKED = "could not get the runs needed"  # how such a problem begins
BANNER = "vlnlib-banner"  # the tag of such a cell


def label(
    notebook: NotebookNode, defaults: dict[str, Any], problem: str = "", saved: bool = False
) -> None:
    """Put a banner on an executed notebook. `defaults` are the values in its parameters cell.

    `saved` is for the outputs that come with the project, which have no date.
    """
    given = notebook.metadata.papermill.get("parameters", {})
    values, shown = defaults | given, profile(notebook)
    text = "This notebook takes no profile."
    if shown:
        text = f"This copy was executed under the {code(shown)} profile."
    text += _runs_shown(notebook)
    notable = [
        code(f"{name} = {value!r}")
        for name, value in values.items()
        if name != "profile"
        and (
            value != shown
            if name.endswith("_profile")
            else name in given or (name in ("seeds", "changes") and value)
        )
    ]
    when = f"It was executed on {executed_at(notebook)}"
    if saved:
        when = f"Its outputs were saved from a run that set {code('profile')} to {code(shown)}"
    text = f"<b>{text}</b> {when}"
    text += f", with {', '.join(notable)}." if notable else "."
    failure = [notice(f"<b>It did not finish:</b> {code(problem)}", True)] if problem else []
    notebook.cells = [notice(text), *failure, *notebook.cells]


def _runs_shown(notebook: NotebookNode) -> str:
    """A sentence on the runs that its outputs show, which need not be of its own profile."""
    data: dict[str, dict[str, None]] = {}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        for group in kept(output).get("provenance", []):
            data.setdefault(group["profile"], {})[plain(group["data"])] = None
    parts = [f"{code(name)} runs on {', '.join(own)}" for name, own in data.items() if name]
    return f" Its results come from {', and from '.join(parts)}." if parts else ""


def executed_at(notebook: NotebookNode) -> str:
    """In local time."""
    start = notebook.metadata.papermill.get("start_time")
    return f"{datetime.fromisoformat(start).astimezone():%Y-%m-%d at %H:%M}" if start else "no date"


def notice(content: str, warning: bool = False) -> NotebookNode:
    """A cell that holds `content`, which is HTML, in one of Jupyter's coloured boxes."""
    box = f'<div class="alert alert-{"danger" if warning else "info"}">{content}</div>'
    return new_markdown_cell(box, metadata={"tags": [BANNER]})


def code(text: str) -> str:
    """HTML that shows `text` as it is, even inside Markdown."""
    return f"<code>{plain(text)}</code>"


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
