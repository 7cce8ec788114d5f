"""Finding finished runs, among those trained here and those that came with the project."""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import BaseFileLock, FileLock

from vlnlib.errors import VLNError
from vlnlib.files import cache_root, shipped
from vlnlib.records import Run
from vlnlib.study.experiments import Job, plan
from vlnlib.study.keys import Published, folder_name, is_current, key_of
from vlnlib.study.parameters import check_changes
from vlnlib.training.declarations import EXPERIMENTS, Settings


def stores(profile: str, apart: bool = False) -> list[Path]:
    """Where to look: first the runs trained here, then those that came with the project.

    The reruns of `verify` are kept `apart`, where they never stand in for another run.
    """
    if apart:
        return [cache_root() / "verified" / profile]
    return [cache_root() / "runs" / profile, shipped("results") / profile]


def find(job: Job, apart: bool = False) -> Run | None:
    """The run that a job asks for. A damaged one is an error only if there is no sound one."""
    name, problems = folder_name(job), []
    for folder in filter(Path.exists, (store / name for store in stores(job.profile, apart))):
        try:
            if key_of(run := Run.load(folder)) != name:
                raise VLNError(f"{folder} holds another run than its name says; delete it")
        except VLNError as error:
            problems.append(error)
            continue
        for problem in problems:
            warnings.warn(f"using the published run, as {problem}", stacklevel=2)
        return run
    if problems:
        raise problems[0]
    return None


def recorded_runs(profile: str = "study", outdated: bool = False, name: str = "") -> list[Run]:
    """A profile's finished runs, or only those of the experiment `name`, with any changes.

    `outdated` adds those of earlier methods and settings. Each seed is there once, so your rerun
    of a published run is left out.
    """
    runs = [run for run in every_run(profile) if name in ("", run.name)]
    published = {key_of(run) for run in runs if run.origin == "published"}
    runs = [run for run in runs if run.origin == "published" or key_of(run) not in published]
    return [run for run in runs if outdated or is_current(run)]


def every_run(profile: str) -> list[Run]:
    """All the sound runs of a profile, reruns included. A copy of a run is passed over."""
    found: dict[tuple[str, str], Run] = {}
    for run in sorted(_sound_runs(profile), key=lambda run: run.folder.name != key_of(run)):
        first = found.setdefault((key_of(run), run.origin), run)
        if first is not run and first.folder.name != run.folder.name:
            warnings.warn(f"passing over {run.folder}, a copy of {first.folder.name}", stacklevel=2)
    return sorted(found.values(), key=lambda r: (r.config.dataset, r.experiment, r.config.seed))


def _sound_runs(profile: str) -> Iterator[Run]:
    for store in stores(profile)[::-1]:
        for folder in filter(Path.is_dir, sorted(store.glob("[!.]*"))):
            try:
                yield Run.load(folder)
            except VLNError as error:
                warnings.warn(f"passing over a folder: {error}", stacklevel=2)


def lock(folder: Path) -> BaseFileLock:
    """Held by whoever is making the run in `folder`."""
    return FileLock(folder.with_name(f".{folder.name}.lock"))


def move_into_place(draft: Path, folder: Path) -> None:
    """Rename a finished draft to `folder`. At no moment does that name hold half a run."""
    old = folder.with_name(f".{folder.name}.old")
    shutil.rmtree(old, ignore_errors=True)
    if folder.exists():
        folder.rename(old)
    draft.rename(folder)
    shutil.rmtree(old, ignore_errors=True)


def plan_to_show(
    experiments: Sequence[str],
    profile: str,
    seeds: Sequence[int],
    changes: Settings,
    recorded: bool,
) -> list[Job]:
    """`plan`, except that `quick` shows the published real-data runs where it can.

    One short run in a generated world can't judge a paper. `quick` still trains all of its own if
    `recorded` is false, if there are `seeds` or `changes`, or if no experiment has a record.

    An experiment that was tuned for another profile is left out. If that leaves nothing, its
    published runs are shown. They are shown even if the code has been edited, under `study` too.
    """
    check_changes(changes)
    own = plan(experiments, profile, seeds, **changes)
    own = [job for job in own if EXPERIMENTS[job.name].profile in ("", profile)]
    if own and (profile == "paper" or not recorded or seeds or changes):
        return own
    real, store = plan(experiments, "study"), shipped("results") / "study"
    published: list[Job] = [Published(**vars(job)) for job in real]
    missing = [job for job in published if not (store / folder_name(job)).exists()]
    if own and profile == "quick" and 0 < len(missing) < len(published):
        names = ", ".join(dict.fromkeys(job.experiment for job in missing))
        raise VLNError(
            f"the recorded runs lack {names}. Take that out of experiments, or set "
            'profile = "study" to train it on real data, or recorded = False to train only toys'
        )
    return (own or real) if missing else published
