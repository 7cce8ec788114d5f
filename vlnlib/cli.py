"""`python -m vlnlib`. Each command imports what it needs, so that the light ones start fast."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vlnlib.errors import VLNError

PROFILES = ("quick", "study", "paper")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl-C
    try:
        return int(options.command(options) or 0)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (VLNError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. Run the command again to resume.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, usual)


def data_status(options: argparse.Namespace) -> int:
    from vlnlib.datasets.catalogue import REAL, files_of
    from vlnlib.datasets.download import fault, sources
    from vlnlib.files import data_root

    print(f"Data root: {data_root()} (set VLN_DATA to change it)")
    failed = False
    for name in options.datasets or REAL:
        files = files_of(name)
        faults = {f: problem for f in files if (problem := fault(sources()[f], data_root() / f))}
        print(f"{name}: {len(files) - len(faults)} of {len(files)} files verified")
        missing = [path for path, problem in faults.items() if problem == "missing"]
        for path in sorted(faults.keys() - missing[5:]):
            print(f"  {faults[path]}: {path}")
        if missing[5:]:
            print(f"  and {len(missing[5:])} more missing")
        if faults:
            print(f"  to mend: python -m vlnlib data fetch {name}")
        # Not having fetched a data set is only a failure for one who asks about it.
        failed |= len(faults) > (0 if options.datasets else len(missing))
    return int(failed)


def data_fetch(options: argparse.Namespace) -> None:
    from vlnlib.datasets.catalogue import TERMS, files_of
    from vlnlib.datasets.download import fault, fetch, sources
    from vlnlib.files import data_root
    from vlnlib.progress import progress

    files = sorted(
        {f for name in options.datasets or ("r2r", "map2seq-small") for f in files_of(name)}
    )
    print("These files come under their owners' terms:")
    for prefix, terms in TERMS.items():
        if any(path.startswith(prefix) for path in files):
            print(f"- {terms}", flush=True)
    needed = [sources()[path] for path in files if fault(sources()[path], data_root() / path)]
    for source in progress(iterable=needed, desc="fetching", unit="file"):
        fetch(source, options.mirror)
    print(f"Fetched {len(needed)} files; all {len(files)} are verified in {data_root()}")


def score(options: argparse.Namespace) -> None:
    from vlnlib.datasets import load_dataset
    from vlnlib.scoring import score_file

    dataset = load_dataset(options.dataset)
    scores = score_file(dataset, options.split, options.file, options.partial)
    if options.json:
        print(json.dumps(scores.mean().to_dict()))
    else:
        total = len(dataset.episodes(options.split))
        print(f"{dataset.name} {options.split}: {len(scores)} of {total} episodes")
        print(scores.mean().to_string(float_format="{:.2f}".format))


def train(options: argparse.Namespace) -> None:
    from vlnlib.progress import announce
    from vlnlib.study import get_runs, plan
    from vlnlib.study.parameters import parse_settings

    jobs = plan(
        options.experiments, options.profile, options.seed or [0], **parse_settings(dict(options.p))
    )
    runs = get_runs(jobs, report=announce, **_how(options))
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


def run(options: argparse.Namespace) -> None:
    from vlnlib.study.runner import run_study

    out = options.out or Path("out") / options.profile
    overrides = dict(options.p)
    run_study(
        options.profile,
        options.only,
        overrides,
        out,
        options.notebooks,
        options.publish,
        **_how(options),
    )


def copy_notebooks(options: argparse.Namespace) -> None:
    from vlnlib.files import shipped, write_atomically

    copies = {
        options.folder / path.name: path for path in sorted(shipped("notebooks").glob("*.ipynb"))
    }
    if taken := [target for target in copies if target.exists()]:
        raise VLNError(f"{taken[0]} exists already, so nothing was copied; choose another folder")
    for target, source in copies.items():
        write_atomically(target, source.read_bytes())
    print(f"Copied {len(copies)} notebooks. To work on them: jupyter lab {options.folder}")


def _how(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("device", "retrain", "jobs", "scheduler")}


def _print_rows(rows: list[dict[str, object]]) -> None:
    import pandas as pd

    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        table = pd.DataFrame([row for row in rows if row["dataset"] == dataset]).drop(columns="run")
        print(table.fillna("-").to_string(index=False, float_format="{:.2f}".format), end="\n\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m vlnlib", description="A study of L2STOP and PRESS.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(group: Any, name: str, action: Callable[..., object], about: str) -> Any:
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
        sub.add_argument(
            "--scheduler", metavar="ADDRESS", help="send the runs to this Dask cluster"
        )

    sub = command(commands, "run", run, "execute the study's notebooks")
    training_options(sub, "a notebook parameter")
    sub.add_argument("--only", nargs="+", default=[], metavar="NN", help="such as: 04 07")
    sub.add_argument("--out", type=Path, metavar="DIR", help="default: out/PROFILE")
    sub.add_argument("--notebooks", type=Path, metavar="DIR", help="execute your own copies")
    sub.add_argument("--publish", action="store_true", help="update notebooks/ and results/")

    sub = command(commands, "train", train, "train, evaluate and record experiments")
    sub.add_argument(
        "experiments", nargs="+", metavar="EXPERIMENT", help="such as arc-l2stop or press-bert"
    )
    training_options(sub, "a config setting")
    sub.add_argument(
        "--seed", type=int, action="append", metavar="N", help="may be repeated (default: 0)"
    )

    sub = command(commands, "results", results, "list the recorded runs")
    sub.add_argument("--profile", choices=PROFILES, default="study", help="default: study")
    sub.add_argument("--all", action="store_true", help="also runs of earlier methods and settings")
    sub.add_argument("--json", action="store_true")

    sub = command(commands, "export", export, "write a room run's trajectories for the leaderboard")
    sub.add_argument("experiment", metavar="EXPERIMENT")
    sub.add_argument("file", type=Path, metavar="FILE")
    choosing_options(sub, "a config setting, as when the run was trained")
    sub.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    sub.add_argument("--split", default="test", help="default: test")

    sub = command(commands, "score", score, "score a file of trajectories")
    sub.add_argument("--dataset", required=True)
    sub.add_argument("--split", required=True)
    sub.add_argument("--partial", action="store_true", help="allow missing episodes")
    sub.add_argument("--json", action="store_true")
    sub.add_argument("file", type=Path, metavar="FILE", help="an array of {instr_id, trajectory}")

    data = commands.add_parser("data", help="check or fetch the real data")
    actions = data.add_subparsers(required=True, metavar="status|fetch")
    sub = command(actions, "status", data_status, "verify the files on disk")
    sub.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all")
    sub = command(actions, "fetch", data_fetch, "download what is missing or damaged")
    sub.add_argument("datasets", nargs="*", metavar="DATASET", help="default: r2r map2seq-small")
    sub.add_argument(
        "--mirror",
        default=os.environ.get("VLN_MIRROR"),
        metavar="URL_OR_DIR",
        help="a copy of a data root to fetch from (default: $VLN_MIRROR)",
    )

    sub = command(commands, "notebooks", copy_notebooks, "copy the notebooks out to work on")
    sub.add_argument("folder", type=Path, metavar="DIR")
    return parser
