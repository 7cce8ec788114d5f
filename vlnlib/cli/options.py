"""The options that several commands share."""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlnlib.errors import VLNError
from vlnlib.files import user_path

if TYPE_CHECKING:
    from vlnlib.study.experiments import Job

PROFILES = ("quick", "study", "paper")


class _Setting(argparse.Action):
    """Collects the pairs of `-p NAME VALUE`, and warns when a name comes twice."""

    def __call__(self, parser: Any, options: Any, values: Any, option: Any = None) -> None:
        name, value = values
        if name in dict(options.p):
            warnings.warn(f"-p {name} is given twice; only the last, {value}, counts", stacklevel=2)
        options.p = [*options.p, values]


def add_command(group: Any, name: str, action: Callable[..., object], about: str) -> Any:
    sub = group.add_parser(name, help=about, description=about, allow_abbrev=False)
    sub.set_defaults(command=action)
    sub.register("type", Path, user_path)  # so every option of type Path takes `~`
    sub.add_argument(
        "--plug",
        type=Path,
        action="append",
        default=[],
        metavar="FILE.py",
        help="first import this file, which declares your own agents or data sets",
    )
    return sub


def choosing_options(sub: argparse.ArgumentParser, what: str, profile: str = "quick") -> None:
    sub.add_argument("--profile", choices=PROFILES, default=profile, help=f"default: {profile}")
    sub.add_argument(
        "-p",
        nargs=2,
        action=_Setting,
        default=[],
        metavar=("NAME", "VALUE"),
        help=f"set {what}",
    )
    sub.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda", "mps"),
        default="auto",
        help="auto: CUDA if it works",
    )


def training_options(sub: argparse.ArgumentParser, what: str, profile: str = "quick") -> None:
    choosing_options(sub, what, profile)
    sub.add_argument("--tensorboard", type=Path, metavar="DIR", help="log the training there")
    sub.add_argument("--dry-run", action="store_true", help="only say what would be trained")
    sub.add_argument("--retrain", action="store_true", help="train even if a run is recorded")
    sub.add_argument(
        "--jobs",
        type=int,
        default=min(2, os.cpu_count() or 1),
        metavar="N",
        help="runs at a time, one core each (default: %(default)s)",
    )
    sub.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to this Dask cluster")


def seed_option(sub: argparse.ArgumentParser, default: str) -> None:
    about = f"may be repeated (default: {default})"
    sub.add_argument("--seed", type=int, action="append", metavar="N", help=about)


def jobs_asked(
    options: argparse.Namespace, names: list[str], seeds: list[int], **typed: str
) -> "list[Job]":
    """The jobs that `--profile` and `-p` describe. `typed` holds more settings, as text."""
    from vlnlib.study import plan
    from vlnlib.study.parameters import parse_settings

    return plan(names, options.profile, seeds, **parse_settings(dict(options.p) | typed))


def is_dry_run(jobs: "list[Job]", options: argparse.Namespace) -> bool:
    """If it is, this also says what would be done."""
    from vlnlib.study.jobs import describe_plan

    if options.dry_run:
        print(describe_plan(jobs, options.retrain, options.jobs))
    return bool(options.dry_run)


def print_rows(rows: list[dict[str, Any]]) -> None:
    """The rows of `Run.rows`, in a table for each data set."""
    import pandas as pd

    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        table = pd.DataFrame([row for row in rows if row["dataset"] == dataset]).drop(columns="run")
        print(table.fillna("-").to_string(index=False, float_format="{:z.2f}".format), end="\n\n")


def check_new(path: Path | None) -> None:
    if path and path.exists():
        raise VLNError(f"{path} exists already; choose another name")


def how(options: argparse.Namespace) -> dict[str, Any]:
    return {
        name: getattr(options, name)
        for name in ("device", "retrain", "jobs", "scheduler", "tensorboard")
    }
