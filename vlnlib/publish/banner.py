"""The lines at the top of an executed notebook that say what it shows."""

import html
from datetime import datetime
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from vlnlib.datasets.catalogue import is_generated
from vlnlib.study.experiments import Job, plan
from vlnlib.study.shown import plan_to_show

BANNER = "vlnlib-banner"  # the tag of such a cell
DATA = {"quick": "generated worlds", "study": "real data", "paper": "the official splits"}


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
        text = f"This copy shows the {code(shown)} profile ({DATA.get(shown, 'your own')})."
    jobs = _study_jobs(values) if shown else []
    if jobs and all(is_generated(job.config.dataset) for job in jobs):
        text = (
            f"This copy was executed under {code(shown)}. Its findings are {code('study')} runs "
            "in generated worlds."
        )
    elif jobs and shown != "study":
        text = (
            f"This copy was executed under {code(shown)}. Its findings are the recorded "
            f"{code('study')} runs, on real data; whatever it trains is a toy in a generated world."
        )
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


def _study_jobs(values: dict[str, Any]) -> list[Job]:
    if "experiments" not in values:
        return plan(values["study_experiments"], "study") if "study_experiments" in values else []
    asked = values.get("seeds", ()), values.get("changes", {}), values.get("recorded", False)
    jobs = plan_to_show(values["experiments"], values["profile"], *asked)
    return [job for job in jobs if job.profile == "study"]


def profile(notebook: NotebookNode) -> str:
    return str(notebook.metadata.papermill.get("parameters", {}).get("profile", ""))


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
    marks = {ord(mark): f"&#{ord(mark)};" for mark in "$[\\`|*"}
    return f"<code>{html.escape(' '.join(text.split())).translate(marks)}</code>"
