"""The commands that use one finished run: `evaluate` and `export`."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlnlib.cli.options import add_command, check_new, choosing_options, jobs_asked, print_rows
from vlnlib.errors import VLNError, command

if TYPE_CHECKING:
    from vlnlib.records import Run


def declare(commands: Any) -> None:
    def of_one_run(*about: Any) -> Any:
        sub = add_command(commands, *about)
        sub.add_argument("experiment", metavar="EXPERIMENT")
        choosing_options(sub, "a config setting, as when the run was trained")
        sub.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
        return sub

    sub = of_one_run("evaluate", evaluate, "score a run's weights on another split or data set")
    sub.add_argument("--dataset", default="", help="default: the run's own")
    sub.add_argument("--split", action="append", help="may be repeated (default: the reported one)")
    sub.add_argument("--json", action="store_true")

    sub = of_one_run("export", export, "write a room run's trajectories for the leaderboard")
    sub.add_argument("file", type=Path, metavar="FILE")
    sub.add_argument("--split", default="test", help="default: test")


def evaluate(options: argparse.Namespace) -> None:
    from vlnlib.study import evaluate_run

    run = evaluate_run(_run(options), options.dataset, options.split or (), options.device)
    if options.json:
        print(json.dumps(run.rows(), indent=1))
    else:
        print_rows(run.rows())


def export(options: argparse.Namespace) -> None:
    from vlnlib.files import write_atomically
    from vlnlib.study.weights import submission

    check_new(options.file)
    entries = submission(_run(options), options.split, options.device)
    write_atomically(options.file, json.dumps(entries).encode())
    print(f"Wrote {len(entries)} trajectories of {options.split} to {options.file}")


def _run(options: argparse.Namespace) -> "Run":
    from vlnlib.edits import edits_of
    from vlnlib.study.stores import find

    (job,) = jobs_asked(options, [options.experiment], [options.seed])
    if not (found := find(job)):
        words = [options.experiment, "--profile", job.profile, "--seed", options.seed]
        words += [word for pair in options.p for word in ("-p", *pair)]
        words += [word for file in options.plug for word in ("--plug", file)]
        code = " of the edited code" if edits_of(job.config) else ""
        raise VLNError(f"{job} has no {job.profile} run{code} yet: {command('train', *words)}")
    return found
