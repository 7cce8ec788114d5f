"""The whole study in one call: check the parameters, get the runs, execute the notebooks."""

import base64
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from vlnlib.errors import VLNError
from vlnlib.files import PACKAGE, shipped, write_atomically
from vlnlib.progress import announce
from vlnlib.publish.book import take_files, write_pages
from vlnlib.publish.freshness import stamp
from vlnlib.publish.notebooks import Notebook, find_notebooks, tidy
from vlnlib.records import EPISODES, RECORD, Run
from vlnlib.study.experiments import Job, plan
from vlnlib.study.jobs import get_runs
from vlnlib.study.parameters import check_settings, parse_value


def run_study(
    profile: str,
    only: Sequence[str],
    overrides: dict[str, str],
    out: Path,
    folder: Path | None,
    publish: bool,
    **how: Any,
) -> None:
    """`overrides` are notebook parameters as typed; `how` goes to `get_runs`."""
    began, folder, out = time.monotonic(), (folder or shipped("notebooks")).resolve(), out.resolve()
    if out in (folder, shipped("notebooks")):
        raise VLNError(f"--out {out} would overwrite the notebooks themselves")
    if publish and (profile != "study" or overrides or folder != PACKAGE.parent / "notebooks"):
        raise VLNError("--publish needs a checkout, --profile study and no -p")
    notebooks = find_notebooks(folder, only)
    parameters = _parameters(notebooks, profile, overrides)
    if publish:  # the data sets' sentences may not be passed on
        parameters = [
            p | {"show_text": False} if "show_text" in n.parameters else p
            for n, p in zip(notebooks, parameters, strict=True)
        ]
    how["device"] = overrides.get("device", how["device"])
    needs = [jobs_of(n.parameters | p) for n, p in zip(notebooks, parameters, strict=True)]
    jobs = list(dict.fromkeys(job for own in needs for job in own))
    out.mkdir(parents=True, exist_ok=True)

    runs = dict(zip(jobs, get_runs(jobs, report=announce, **how), strict=True))
    times = {f"{len(runs)} runs, trained or reused": time.monotonic() - began}
    for notebook, given in zip(notebooks, parameters, strict=True):
        announce(f"executing {notebook.path.name}")
        started = time.monotonic()
        notebook.execute(out / notebook.path.name, given)
        take_files(out / notebook.path.name)
        times[notebook.path.name] = time.monotonic() - started
    if publish:
        for notebook, own in zip(notebooks, needs, strict=True):
            _publish(notebook, [runs[job] for job in own], out)
    executed = [out / path.name for path in sorted(folder.glob("[!.]*.ipynb"))]
    write_pages([path for path in executed if path.exists()], out / "html")

    times["in all"] = time.monotonic() - began
    print(f"\nProfile {profile}:")
    for name, seconds in times.items():
        print(f"  {name:<36}{int(seconds // 60):>3} min {int(seconds % 60):02} s")
    print(f"To read the executed notebooks: jupyter lab {out}")
    print(f"As pages, with their tables and figures as files: {out / 'html' / 'index.html'}")


def _parameters(
    notebooks: Sequence[Notebook], profile: str, overrides: dict[str, str]
) -> list[dict[str, Any]]:
    """For each notebook, the overrides that it takes, with their types checked."""
    if "profile" in overrides:
        raise VLNError("choose the profile with --profile, not with -p")
    known = sorted({name for notebook in notebooks for name in notebook.parameters})
    for name in overrides:
        if name not in known:
            raise VLNError(f"unknown parameter {name!r}; these notebooks take {', '.join(known)}")
    return [
        {
            name: parse_value(name, text, notebook.parameters[name])
            for name, text in (overrides | {"profile": profile}).items()
            if name in notebook.parameters
        }
        for notebook in notebooks
    ]


def jobs_of(parameters: dict[str, Any]) -> list[Job]:
    """The runs that a notebook declares, by its parameters' conventional names."""
    if "experiments" not in parameters:
        return []
    profile = parameters.get("agent_profile", parameters.get("profile", "quick"))
    changes = parameters.get("changes", {})
    if not parameters["experiments"]:
        raise VLNError("experiments must not be empty")
    check_settings(changes)
    return plan(parameters["experiments"], profile, parameters.get("seeds", ()), **changes)


def _publish(notebook: Notebook, runs: Sequence[Run], out: Path) -> None:
    """Put the outputs in notebooks/, and their runs in results/ in place of older ones."""
    store = shipped("results") / "study"
    for run in runs:
        if run.record["profile"] == "study" and run.folder.parent != store:
            for name in (EPISODES, RECORD):
                write_atomically(store / run.folder.name / name, (run.folder / name).read_bytes())
            for older in store.glob(f"{run.folder.name.rpartition('-')[0]}-*"):
                if older.name != run.folder.name and Run.load(older).experiment == run.experiment:
                    shutil.rmtree(older)
    saved = tidy(out / notebook.path.name, notebook.path, stamp(notebook.path, runs))
    write_atomically(notebook.path, saved)
    for cell in nbformat.reads(saved.decode(), 4).cells:
        if "readme" in cell.metadata.get("tags", []):
            picture = base64.b64decode(cell.outputs[-1].data["image/png"])
            write_atomically(shipped("docs") / "findings.png", picture)
