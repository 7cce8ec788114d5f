"""What identifies a run: its config, and the code, data and models that it was made from."""

from typing import Any

from vlnlib.datasets.catalogue import DATASETS
from vlnlib.edits import edits_of
from vlnlib.errors import VLNError
from vlnlib.files import digest, file_digest, read_text, user_path
from vlnlib.models.hub import revision
from vlnlib.records import Run
from vlnlib.study.experiments import Job, changes_text, usual_settings
from vlnlib.training.config import Config
from vlnlib.training.loading import weights_in


class Published(Job):
    """A job that asks for the released code's run, whatever has been edited since."""


def inputs(config: Config) -> dict[str, Any]:
    """All that decides a run's result besides its config. The real data need not be on disk."""
    edits = edits_of(config)
    return _released_inputs(config) | ({"edits": edits} if edits else {})


def _released_inputs(config: Config) -> dict[str, Any]:
    code = {part: declared.identity for part, declared in config.declarations.items()}
    found = {"method": code.pop("agent"), "data": DATASETS[config.dataset].checksum()}
    if not config.learns:
        return found
    # The first version of any other part is left out, which keeps the keys of stored runs.
    found |= {part: identity for part, identity in code.items() if identity != 1}
    for declared in config.declarations.values():
        if declared.inputs:
            found |= declared.inputs(config)
    if config.encoder != "lstm":
        found["encoder"] = revision(config.encoder)
        if config.setting == "streets":
            found["tokens"] = config.max_tokens
    if config.extra_paths:
        found["extra_paths"] = digest([read_text(user_path(config.extra_paths)), "none held out"])
    if config.start_from:
        found["start_from"] = file_digest(weights_in(config.start_from))
    return found


def folder_name(job: Job, made_from: dict[str, Any] | None = None) -> str:
    """A run's folder ends in its key. `made_from` are its `inputs`, by default those of today.

    Settings that have their default are left out, so that adding a setting keeps the old keys.
    """
    changes = changes_text(job.changes)[1:]  # stored keys hash this text letter by letter
    settings = job.config.departures()
    if made_from is None:
        made_from = (_released_inputs if isinstance(job, Published) else inputs)(job.config)
    key = digest([settings, made_from, *changes])
    return f"{job.name}-seed{job.config.seed}-{key[:12]}"


def key_of(run: Run) -> str:
    """The name that a run's folder was given, whatever it is called now."""
    job = Job(run.name, tuple(run.changes), run.record["profile"], run.config)
    return folder_name(job, run.record["inputs"])


def is_current(run: Run) -> bool:
    """Whether asking today for the run's experiment, changes and seed would give this run.

    An edit of the code outdates no published run: those remain the study's findings.
    """
    profile, kind = run.record["profile"], Published if run.origin == "published" else Job
    try:
        usual = usual_settings(run.name, profile, run.config.dataset)
        config = Config(**usual | run.changes | {"seed": run.config.seed})
        return folder_name(kind(run.name, tuple(run.changes), profile, config)) == key_of(run)
    except VLNError:  # its agent, its data set or one of its files is no longer there
        return False
