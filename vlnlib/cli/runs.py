"""The commands that make runs: `train`, `sweep` and `verify`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from vlnlib.cli.options import (
    add_command,
    check_new,
    how,
    is_dry_run,
    jobs_asked,
    print_rows,
    seed_option,
    training_options,
)
from vlnlib.errors import VLNError
from vlnlib.progress import announce


def declare(commands: Any) -> None:
    sub = add_command(commands, "train", train, "train, evaluate and record experiments")
    sub.add_argument(
        "experiments",
        nargs="+",
        metavar="EXPERIMENT",
        help="such as press-bert or 'arc[updates=700]'",
    )
    training_options(sub, "a config setting")
    seed_option(sub, "0")

    sub = add_command(commands, "sweep", sweep, "train with several values of one setting")
    sub.add_argument("experiment", metavar="EXPERIMENT")
    sub.add_argument("setting", metavar="SETTING", help="such as stop_weight")
    sub.add_argument("values", nargs="+", metavar="VALUE")
    sub.add_argument(
        "--plot", type=Path, metavar="FILE", help="default: out/EXPERIMENT-SETTING.png"
    )
    sub.add_argument("--split", help="default: the split for tuning, dev or val_seen")
    sub.add_argument("--metric", help="default: TC on streets, SPL in rooms")
    training_options(sub, "another config setting")
    seed_option(sub, "the profile's")

    sub = add_command(commands, "verify", verify, "retrain, and compare with the recorded seeds")
    sub.add_argument("experiment", metavar="EXPERIMENT")
    training_options(sub, "a config setting", profile="study")
    seed_option(sub, "0")


def train(options: argparse.Namespace) -> None:
    from vlnlib.study import get_runs
    from vlnlib.study.stores import find

    jobs = jobs_asked(options, options.experiments, options.seed or [0])
    if is_dry_run(jobs, options):
        return
    reused = [not options.retrain and find(job) for job in jobs]
    runs = get_runs(jobs, report=announce, **how(options))
    print_rows([row for run in runs for row in run.rows()])
    for run, old in zip(runs, reused, strict=True):
        print(f"{'Reused, not trained now:' if old else 'Recorded in'} {run.folder}")


def sweep(options: argparse.Namespace) -> None:
    import matplotlib.pyplot as plt

    from vlnlib import study, viz
    from vlnlib.datasets import load_dataset
    from vlnlib.files import atomic_path
    from vlnlib.metrics import HEADLINE, METRICS

    name, setting = options.experiment, options.setting
    by_value = {
        value: jobs_asked(options, [name], options.seed or [], **{setting: value})
        for value in options.values
    }
    jobs = list(dict.fromkeys(job for own in by_value.values() for job in own))
    if not any(setting in job.config.reads() for job in jobs):
        raise VLNError(f"{name} never reads {setting}, so every value would score the same")
    config = jobs[0].config
    split, metric = options.split or config.splits[0], options.metric or HEADLINE[config.setting]
    dataset = load_dataset(config.dataset)
    choices = [x for x in dataset.splits if x != "train"]
    if config.kind.episodes:  # such as a text agent, which walks only the split that it is given
        choices = list(config.kind.episodes(config, dataset))
        split = options.split or choices[0]
    if split not in choices:
        raise VLNError(f"--split {split}: choose from {', '.join(choices)}")
    if metric not in METRICS[config.setting]:
        raise VLNError(f"--metric {metric}: choose from {', '.join(METRICS[config.setting])}")
    check_new(options.plot)
    plot = options.plot or _unused(Path("out"), f"{name}-{setting}")
    if plot.suffix not in (".png", ".pdf", ".svg"):
        raise VLNError(f"--plot {plot}: the name must end in .png, .pdf or .svg")
    if is_dry_run(jobs, options):
        return

    runs = study.get_runs(jobs, report=announce, **how(options))
    table = study.summarise(runs, split).xs(metric, level="metric")
    print(f"{metric}, mean [95% interval]: {viz.describe(runs, split)}")
    for value, own in by_value.items():
        mean, low, high, _ = table.loc[runs[jobs.index(own[0])].experiment]
        print(f"  {setting} = {value}: {mean:z.1f} [{low:z.1f}, {high:z.1f}]")
    plt.switch_backend("agg")
    viz.use_theme()
    viz.plot_sweep(runs, setting, split, metrics=[metric])
    with atomic_path(plot) as draft:
        plt.savefig(draft, format=plot.suffix[1:], dpi=150)
    plt.close()
    print(f"Drew {plot}")


def _unused(folder: Path, stem: str) -> Path:
    names = (folder / f"{stem}{f'-{k}' * (k > 1)}.png" for k in range(1, sys.maxsize))
    return next(path for path in names if not path.exists())


def verify(options: argparse.Namespace) -> int:
    from vlnlib.analysis.intervals import next_seed
    from vlnlib.edits import edited_since
    from vlnlib.metrics import HEADLINE
    from vlnlib.study import get_runs, recorded_runs

    jobs = jobs_asked(options, [options.experiment], options.seed or [0])
    name, config = jobs[0].experiment, jobs[0].config
    split, metric = config.splits[1], HEADLINE[config.setting]
    asked = jobs[0].name, jobs[0].changes
    named = recorded_runs(options.profile, name=asked[0])
    recorded = [run for run in named if (run.name, run.changes) == asked]
    recorded = [run for run in recorded if run.origin == "published"] or recorded
    if len(recorded) < 2:
        raise VLNError(
            f"{name} has {len(recorded)} recorded {options.profile} runs, and it takes two seeds "
            "or more to have a spread"
        )
    scores = [run.scores(split)[metric].mean() for run in recorded]
    expected, failed = next_seed(scores), False
    options.retrain = True
    if is_dry_run(jobs, options):
        return 0
    reruns = get_runs(jobs, report=announce, apart=True, **how(options))
    print(f"{name}, {metric} on {config.dataset} {split}")
    print(f"The recorded seeds ({recorded[0].origin}): {', '.join(f'{x:.1f}' for x in scores)}.")
    print(
        f"A further seed should score {expected.low:z.1f} to {expected.high:z.1f}, 19 times in 20."
    )
    if remark := edited_since(recorded):
        print(f"The rerun is of today's code, and {remark}.")
    if recorded[0].origin != "published":
        print("On the same machine a seed repeats exactly, so only a new --seed tests the spread.")
    for run in reruns:
        score = run.scores(split)[metric].mean()
        if min(scores) - 1e-6 <= score <= max(scores) + 1e-6:
            verdict = "within the recorded seeds' spread"
        elif expected.low <= score <= expected.high:
            verdict = "beyond the recorded seeds, but within the spread that they predict"
        else:
            verdict, failed = "outside the spread that the recorded seeds predict", True
        print(f"Your rerun of seed {run.config.seed}: {score:.1f}, {verdict}.")
        print(f"It is kept apart, in {run.folder}")
    return int(failed)
