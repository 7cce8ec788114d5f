"""The options that several commands share."""

import argparse
import os
from collections.abc import Callable
from typing import Any

PROFILES = ("quick", "study", "paper")


def add_command(group: Any, name: str, action: Callable[..., object], about: str) -> Any:
    sub = group.add_parser(name, help=about, description=about, allow_abbrev=False)
    sub.set_defaults(command=action)
    return sub


def choosing_options(sub: argparse.ArgumentParser, what: str) -> None:
    sub.add_argument("--profile", choices=PROFILES, default="quick", help="default: quick")
    sub.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help=f"set {what}",
    )
    sub.add_argument("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto")


def training_options(sub: argparse.ArgumentParser, what: str) -> None:
    choosing_options(sub, what)
    sub.add_argument("--retrain", action="store_true", help="train even if a run is recorded")
    sub.add_argument(
        "--jobs",
        type=int,
        default=min(2, os.cpu_count() or 1),
        metavar="N",
        help="runs at a time, one core each (default: %(default)s)",
    )
    sub.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to this Dask cluster")


def how(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("device", "retrain", "jobs", "scheduler")}
