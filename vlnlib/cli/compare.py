"""The commands that analyse runs and other systems' files: `findings`, `compare`, `breakdown`."""

import argparse
import json
import textwrap
import warnings
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlnlib.cli.options import PROFILES, add_command
from vlnlib.errors import VLNError, command

if TYPE_CHECKING:
    from vlnlib.records import Run

SYSTEM = "an experiment, or trajectory files with one seed each: a.json,b.json or 'seed*.json'"


def declare(commands: Any) -> None:
    def common(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--dataset", required=True)
        which = sub.add_mutually_exclusive_group(required=True)
        which.add_argument("--split", help="a split; for files, also several joined by commas")
        which.add_argument("--annotations", type=Path, metavar="FILE", help="your own episodes")
        sub.add_argument("--metric", help="default: TC on streets, SPL in rooms")
        sub.add_argument(
            "--profile",
            choices=PROFILES,
            help="default: the first of study, quick, paper with runs",
        )
        sub.add_argument("--partial", action="store_true", help="allow missing episodes")
        sub.add_argument("--json", action="store_true")

    sub = add_command(commands, "findings", findings, "each claim of the papers, as it fares here")
    sub.add_argument("--json", action="store_true")

    sub = add_command(commands, "compare", compare, "A minus B, with a paired 95 percent interval")
    sub.add_argument("first", metavar="A", help=SYSTEM)
    sub.add_argument("second", metavar="B", help="another")
    common(sub)

    sub = add_command(commands, "breakdown", breakdown, "a system's scores in groups of episodes")
    sub.add_argument("system", metavar="A", help=SYSTEM)
    sub.add_argument(
        "--by",
        default="outcome",
        help="outcome (the default), building, route-length or instruction-length",
    )
    common(sub)


def findings(options: argparse.Namespace) -> None:
    from vlnlib.analysis import claims
    from vlnlib.analysis.provenance import describe
    from vlnlib.study import recorded_runs

    runs = [run for run in recorded_runs("study") if run.origin == "published"]
    found = claims.findings(runs)
    if options.json:
        _warn_if_edited(claims.tested(runs))
        for position, end in enumerate(("mean", "low", "high")):
            found[end] = [ours[position] for ours in found.ours]
        found = found.drop(columns="ours").rename(columns={"verdict": "sign"}).replace("", None)
        return print(found.to_json(orient="records", indent=1))
    for paper, setting in (("L2STOP", "streets"), ("PRESS", "rooms")):
        own = [run for run in claims.tested(runs) if run.config.setting == setting]
        print(f"{paper}, from the recorded runs: {describe(own, own[0].reported)}")
        rows = found[found.paper == paper]
        table = claims.as_text(rows).set_index("claim").rename_axis(None)
        print(table.to_string(), *map(textwrap.fill, claims.footnotes(rows)), "", sep="\n")
    print("`size` sets our interval against the paper's effect. Its agents see images; ours don't.")


def compare(options: argparse.Namespace) -> None:
    from vlnlib import study
    from vlnlib.analysis.learning import collapses
    from vlnlib.analysis.provenance import describe
    from vlnlib.analysis.statistics import NO_VERDICT, common_episodes
    from vlnlib.metrics import HEADLINE

    dataset, split = _episodes(options)
    a = _runs(options.first, dataset, split, options)
    b = a if options.second == options.first else _runs(options.second, dataset, split, options)
    runs, names = a if b is a else a + b, (a[0].experiment, b[0].experiment)
    metric = options.metric or HEADLINE[a[0].config.setting]
    comparison = study.compare(runs, *names, split, metric, partial=options.partial)
    found, verdict, notes = comparison.difference, comparison.verdict, comparison.notes
    shared = common_episodes(runs, split, options.partial)
    if options.json:
        _warn_if_edited(runs)
        about = dict(first=names[0], second=names[1], dataset=options.dataset, split=split)
        about |= dict(metric=metric, episodes=len(shared), seeds=[len(a), len(b)])
        low, high = (found.low, found.high) if found.has_interval else (None, None)
        result = dict(difference=found.mean, low=low, high=high, verdict=verdict, notes=notes)
        return print(json.dumps(about | result))
    count = "1 episode" if len(shared) == 1 else f"{len(shared)} episodes"
    print(f"{metric} on {count}: {describe(runs, split)}")
    for name, arm in zip(names, (a, b), strict=True):
        seeds = [run.scores(split)[metric][shared].mean() for run in arm]
        each = ", ".join(f"{x:.1f}" for x in seeds)
        print(f"  {name}: {sum(seeds) / len(seeds):.1f} (by seed: {each})")
    difference = "Difference [95% interval]" if found.has_interval else "Difference"
    judgement = "No verdict" if verdict == NO_VERDICT else f"That the first is better: {verdict}"
    remarks = f" ({'; '.join(notes)})" if notes else ""
    print(f"{difference}: {found}. {judgement}{remarks}.")
    if failed := collapses(runs):
        print(f"An arm did not learn, so this is no fair test: {failed}.")
    if found.has_interval and min(len(a), len(b)) == 1:
        print("One side has a single seed, so the interval leaves out the luck of its training.")


def breakdown(options: argparse.Namespace) -> None:
    from vlnlib import study
    from vlnlib.analysis.provenance import describe
    from vlnlib.metrics import HEADLINE

    dataset, split = _episodes(options)
    runs = _runs(options.system, dataset, split, options)
    metric = options.metric or HEADLINE[runs[0].config.setting]
    table = study.break_down(runs, split, options.by, metric, options.partial).droplevel(0)
    if options.json:
        _warn_if_edited(runs)
        return print(table.reset_index().to_json(orient="records", indent=1))
    what = "percent of episodes" if options.by == "outcome" else metric
    print(f"{runs[0].experiment}, {what} with its 95% interval: {describe(runs, split)}")
    print(table.to_string(float_format="{:z.1f}".format, na_rep="-"))


def _episodes(options: argparse.Namespace) -> tuple[str, str]:
    """The data set and the split to analyse.

    Analyses look episodes up by these two names. So a file of them, or several splits together,
    are declared as the one split of a new data set.
    """
    from vlnlib.datasets.catalogue import DATASETS
    from vlnlib.files import digest
    from vlnlib.scoring.episodes import episodes_of, with_annotations

    if not options.annotations and "," not in options.split:
        return options.dataset, options.split
    kind = DATASETS[options.dataset]
    world, split = kind.load(), options.split
    if options.annotations:
        world, split = with_annotations(world, options.annotations), options.annotations.name
    episodes = list(episodes_of(world, split).values())
    world = replace(world, splits={**world.splits, split: episodes.copy})
    name, checksum = f"{options.dataset}+custom", digest([kind.checksum(), repr(episodes)])
    kind = replace(kind, load=lambda: world, checksum=lambda: checksum, splits=(split, split))
    DATASETS.add(name, kind)
    return name, split


def _warn_if_edited(runs: "list[Run]") -> None:
    """JSON has no caption to say so."""
    from vlnlib.edits import edited_since

    if remark := edited_since(runs):
        warnings.warn(remark, stacklevel=2)


def _runs(system: str, dataset: str, split: str, options: argparse.Namespace) -> "list[Run]":
    """The recorded seeds of an experiment, or else the runs in some files."""
    from vlnlib.datasets.catalogue import DATASETS
    from vlnlib.files import user_path
    from vlnlib.study import import_runs, pick, recorded_runs
    from vlnlib.training.declarations import EXPERIMENTS

    usual = "quick" if DATASETS[options.dataset].generated else "study"
    if system not in EXPERIMENTS:
        listed = [system] if user_path(system).exists() else system.split(",")
        patterns = [str(user_path(x)) for x in listed]
        found = [[x] if Path(x).exists() else sorted(glob(x)) for x in patterns]  # noqa: PTH207
        if any(found):
            files = [file for x, own in zip(patterns, found, strict=True) for file in own or [x]]
            return import_runs(system, files, dataset, split, options.partial)
    if dataset != options.dataset:
        raise VLNError(
            f"{system} is no file of trajectories. An experiment is analysed on one split of its "
            "data set, and --annotations and several splits are for files"
        )
    for profile in [options.profile] if options.profile else ("study", "quick", "paper"):
        named = recorded_runs(profile, name=system.partition("[")[0])
        runs = [run for run in named if run.config.dataset == options.dataset]
        exact = [run for run in pick(runs, system) if len(run.changes) <= system.count("=")]
        variants = [run for run in runs if run.name == system]
        if len(names := sorted({run.experiment for run in exact or variants})) > 1:
            raise VLNError(f"{system} has several variants; name one of {', '.join(names)}")
        if names:
            return exact or variants
    if system not in EXPERIMENTS:
        raise VLNError(f"{system} is neither a file nor an experiment on {options.dataset}")
    words = [system, "--profile", options.profile or usual, "-p", "dataset", options.dataset]
    words += [word for file in options.plug for word in ("--plug", file)]
    raise VLNError(f"{system} has no run on {options.dataset} yet: {command('train', *words)}")
