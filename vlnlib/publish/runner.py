"""The whole study in one call: check the parameters, get the runs, execute the notebooks."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock
from typing import Any

from nbformat import NotebookNode

from vlnlib.edits import is_edited
from vlnlib.errors import VLNError, python, quoted
from vlnlib.files import PACKAGE, shipped
from vlnlib.progress import announce
from vlnlib.publish import checkout
from vlnlib.publish.book import write_book
from vlnlib.publish.exports import save_executed
from vlnlib.publish.facts import refresh_facts
from vlnlib.publish.folder import OutFolder, writing_to
from vlnlib.publish.forks import original_for
from vlnlib.publish.kernel import execute, kernel_environment
from vlnlib.publish.manual import refresh_pages
from vlnlib.publish.needs import check_profile_data, gather_runs, without_data
from vlnlib.publish.notebooks import NoParametersError, Notebook, find_notebooks, load
from vlnlib.publish.printed import refresh_printed
from vlnlib.publish.status import BLOCKED, Status, label, status_of
from vlnlib.records import Run
from vlnlib.study.experiments import Job, plan
from vlnlib.study.jobs import describe_plan
from vlnlib.study.parameters import check_changes, parse_value
from vlnlib.study.stores import plan_to_show


@dataclass
class _Task:
    """A notebook that this command is to execute, and what has become of it."""

    notebook: Notebook
    given: dict[str, Any]  # the parameters that replace its defaults
    jobs: list[Job]
    runs: list[Run] = field(default_factory=list)
    executed: NotebookNode | None = None
    seconds: float = 0.0
    problem: str = ""  # goes on from the notebook's name: "failed in cell 3 ..."

    @property
    def name(self) -> str:
        return self.notebook.path.name


def run_study(
    profile: str,
    only: Sequence[str],
    overrides: dict[str, str],
    out: Path,
    folder: Path | None,
    publish: bool,
    dry_run: bool = False,
    **how: Any,
) -> None:
    """`overrides` are notebook parameters as typed; `how` goes to `get_runs`.

    A notebook that fails does not stop the others. The error is raised once they have all run.
    """
    began, folder, out = time.monotonic(), (folder or shipped("notebooks")).resolve(), out.resolve()
    if out in (folder, shipped("notebooks")):
        raise VLNError(f"--out {out} would overwrite the notebooks themselves")
    if publish and (profile != "study" or overrides or folder != PACKAGE.parent / "notebooks"):
        raise VLNError("--publish needs a checkout, --profile study and no -p")
    if publish and is_edited():
        raise VLNError("--publish needs the released code; see docs/architecture.md")
    if publish:
        check_profile_data(profile)
    notebooks, left_out = _read(folder, only)
    _check_names(notebooks, overrides)
    overrides = {"show_text": "false"} | overrides  # the data sets' sentences may not be passed on
    tasks = [_task(notebook, overrides | {"profile": profile}) for notebook in notebooks]
    _refuse_working_copies(out, [task.name for task in tasks])
    if dry_run:
        jobs = [job for task in tasks for job in task.jobs]
        print(describe_plan(jobs, how.get("retrain", False), how.get("jobs", 1)))
        return print(f"It would then execute {', '.join(task.name for task in tasks)}")
    how["device"] = overrides.get("device", how["device"])
    out.mkdir(parents=True, exist_ok=True)

    for task, got in zip(tasks, gather_runs([task.jobs for task in tasks], **how), strict=True):
        task.runs, task.problem = ([], f"{BLOCKED}: {got}") if isinstance(got, str) else (got, "")
    training = time.monotonic() - began
    with writing_to(out) as target:
        with original_for(len(tasks), kernel_environment(show_text=False)) as original:
            _execute_all(tasks, target, how.get("jobs", 1), original)
        if publish:
            _publish_all(tasks, target)
        attempted = {task.name for task in tasks}
        names = [path.name for path in find_notebooks(folder) if path not in left_out]
        statuses = [status_of(target, name, name in attempted) for name in names]
        write_book(target, statuses, profile)
        _summarise(profile, tasks, statuses, training, time.monotonic() - began)
    print(f"To read the executed notebooks: {python('jupyter', 'lab', out)}")
    print(f"As a book, with its tables and figures as files: {out / 'html' / 'index.html'}")
    if problems := _problems(tasks, out):
        raise VLNError(problems)


def jobs_of(parameters: dict[str, Any]) -> list[Job]:
    """The runs that a notebook declares, by its parameters' conventional names.

    The published runs that a `quick` notebook shows are not among them: nothing has to be trained
    for those, even with `--retrain`.
    """
    if "study_experiments" in parameters and parameters.get("profile") == "study":
        both = [*parameters.get("experiments", ()), *parameters["study_experiments"]]
        parameters = parameters | {"experiments": both}
    if "experiments" not in parameters:
        return []
    profile = parameters.get("agent_profile", parameters.get("profile", "quick"))
    changes = parameters.get("changes", {})
    if not parameters["experiments"]:
        raise VLNError("experiments must not be empty")
    check_changes(changes)
    seeds, recorded = parameters.get("seeds", ()), parameters.get("recorded", profile == "study")
    jobs = plan_to_show(parameters["experiments"], profile, seeds, changes, recorded)
    toys = plan(parameters.get("toys", ()), profile, seeds, **changes) if profile == "quick" else []
    return list(dict.fromkeys(job for job in jobs + toys if job.profile == profile))


def _read(folder: Path, only: Sequence[str]) -> tuple[list[Notebook], list[Path]]:
    """The notebooks to execute, and those that are left out for having no parameters cell."""
    notebooks, left_out = [], []
    for path in find_notebooks(folder, only):
        try:
            notebooks.append(Notebook.read(path))
        except NoParametersError as error:
            if only:
                raise
            announce(f"Left out: {error}")
            left_out.append(path)
    if not notebooks:
        raise VLNError(f"no notebook in {folder} has a cell with the tag `parameters`")
    return notebooks, left_out


def _check_names(notebooks: Sequence[Notebook], overrides: dict[str, str]) -> None:
    if "profile" in overrides:
        raise VLNError("choose the profile with --profile, not with -p")
    known = sorted({name for notebook in notebooks for name in notebook.parameters})
    for name in overrides:
        if name not in known:
            raise VLNError(f"unknown parameter {name!r}; these notebooks take {', '.join(known)}")


def _task(notebook: Notebook, typed: dict[str, str]) -> _Task:
    """The notebook takes those of the typed parameters that it has."""
    notebook.check_types()
    defaults = notebook.parameters
    try:
        given = {n: parse_value(n, text, defaults[n]) for n, text in typed.items() if n in defaults}
        return _Task(notebook, given, jobs_of(defaults | given))
    except VLNError as error:
        raise VLNError(f"{notebook.path.name}: {error}") from None


def _refuse_working_copies(out: Path, names: Sequence[str]) -> None:
    """A notebook that no runner has executed is someone's source, and stays where it is."""
    for name in sorted(set(names) - set(OutFolder(out).written)):
        theirs = False
        with suppress(VLNError):  # it is missing, or it is damaged and will be moved aside
            found = load(out / name)
            theirs = bool(found.cells) and "papermill" not in found.metadata
        if theirs:
            raise VLNError(
                f"--out would overwrite {out / name}, which the runner did not write. "
                f"Choose another folder, or execute your copies with --notebooks {quoted(out)}"
            )


def _execute_all(tasks: Sequence[_Task], out: OutFolder, workers: int, original: Any) -> None:
    """Each kernel is watched by a thread. Only this thread writes to the folder."""
    stop, speaking, pool = Event(), Lock(), ThreadPoolExecutor(workers)

    def run(task: _Task) -> tuple[_Task, NotebookNode]:
        with speaking:
            announce(f"executing {task.name}")
        started, source = time.monotonic(), without_data(task.notebook.content, task.given)
        executed, task.problem = execute(source, task.given, out.path, stop, original)
        task.seconds = time.monotonic() - started
        return task, executed

    out.problems |= {task.name: task.problem for task in tasks if task.problem}
    try:
        for future in as_completed([pool.submit(run, task) for task in tasks if not task.problem]):
            task, executed = future.result()
            label(executed, task.notebook.parameters, task.problem)
            save_executed(out, task.name, executed)
            task.executed = executed
            out.problems[task.name] = task.problem
            out.save_manifest()
            if task.problem:
                with speaking:
                    announce(f"{task.name} failed")
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _publish_all(tasks: Sequence[_Task], out: OutFolder) -> None:
    for task in tasks:
        if task.executed and not task.problem:
            try:
                checkout.publish(task.notebook, task.executed, task.runs)
            except VLNError as error:
                out.problems[task.name] = task.problem = f"was not published: {error}"
    refresh_facts()
    refresh_pages()
    refresh_printed()


def _summarise(
    profile: str, tasks: Sequence[_Task], statuses: Sequence[Status], training: float, total: float
) -> None:
    def clock(seconds: float) -> str:
        return f"{int(seconds // 60):>3} min {int(seconds % 60):02} s"

    times = {task.name: clock(task.seconds) for task in tasks if task.executed}
    runs = len({run.folder for task in tasks for run in task.runs})
    rows = [(f"{runs} runs, trained or reused", "", clock(training))]
    rows += [(s.name, s.state, times.get(s.name, f"  {s.about}")) for s in statuses]
    print(f"\nProfile {profile}:")
    width = max(len(name) for name, _, _ in rows)
    for name, state, rest in [*rows, ("in all", "", clock(total))]:
        print(f"  {name:<{width}} {state:<7}{rest}".rstrip())


def _problems(tasks: Sequence[_Task], out: Path) -> str:
    """Notebooks that failed for one reason share a line."""
    lines = []
    for problem in dict.fromkeys(task.problem for task in tasks if task.problem):
        failed = [task for task in tasks if task.problem == problem]
        lines.append(f"{', '.join(task.name for task in failed)} {problem}")
        if failed[0].executed:
            lines.append(f"See {out / failed[0].name}")
    return "\n".join(lines)
