"""The commands that make, list and export runs."""

import argparse
import json
from pathlib import Path
from typing import Any

from vlnlib.cli.options import PROFILES, add_command, choosing_options, how, training_options
from vlnlib.errors import VLNError


def declare(commands: Any) -> None:
    sub = add_command(commands, "train", train, "train, evaluate and record experiments")
    sub.add_argument(
        "experiments", nargs="+", metavar="EXPERIMENT", help="such as arc-l2stop or press-bert"
    )
    training_options(sub, "a config setting")
    sub.add_argument(
        "--seed", type=int, action="append", metavar="N", help="may be repeated (default: 0)"
    )

    sub = add_command(commands, "results", results, "list the recorded runs")
    sub.add_argument("--profile", choices=PROFILES, default="study", help="default: study")
    sub.add_argument("--all", action="store_true", help="also runs of earlier methods and settings")
    sub.add_argument("--json", action="store_true")

    sub = add_command(
        commands, "export", export, "write a room run's trajectories for the leaderboard"
    )
    sub.add_argument("experiment", metavar="EXPERIMENT")
    sub.add_argument("file", type=Path, metavar="FILE")
    choosing_options(sub, "a config setting, as when the run was trained")
    sub.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    sub.add_argument("--split", default="test", help="default: test")


def train(options: argparse.Namespace) -> None:
    from vlnlib.progress import announce
    from vlnlib.study import get_runs, plan
    from vlnlib.study.parameters import parse_settings

    jobs = plan(
        options.experiments, options.profile, options.seed or [0], **parse_settings(dict(options.p))
    )
    runs = get_runs(jobs, report=announce, **how(options))
    _print_rows([row for run in runs for row in run.rows()])
    for run in runs:
        print(f"Recorded in {run.folder}")


def results(options: argparse.Namespace) -> None:
    from vlnlib.study import recorded_runs

    rows = [row for run in recorded_runs(options.profile, options.all) for row in run.rows()]
    if options.json:
        print(json.dumps(rows, indent=1))
    elif rows:
        _print_rows(rows)
    else:
        print(f"No {options.profile} runs are recorded.")


def export(options: argparse.Namespace) -> None:
    from vlnlib.files import write_atomically
    from vlnlib.study import plan
    from vlnlib.study.leaderboard import submission
    from vlnlib.study.parameters import parse_settings
    from vlnlib.study.runs import find

    if options.file.exists():
        raise VLNError(f"{options.file} exists already; choose another name")
    changes = parse_settings(dict(options.p))
    (job,) = plan([options.experiment], options.profile, [options.seed], **changes)
    if not (found := find(job)):
        raise VLNError(f"{job} has no {options.profile} run yet; `train` it with these options")
    entries = submission(found, options.split, options.device)
    write_atomically(options.file, json.dumps(entries).encode())
    print(f"Wrote {len(entries)} trajectories of {options.split} to {options.file}")


def _print_rows(rows: list[dict[str, object]]) -> None:
    import pandas as pd

    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        table = pd.DataFrame([row for row in rows if row["dataset"] == dataset]).drop(columns="run")
        print(table.fillna("-").to_string(index=False, float_format="{:.2f}".format), end="\n\n")
