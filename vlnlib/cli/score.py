"""`score`: the scores of anyone's trajectories."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlnlib.cli.options import add_command
from vlnlib.errors import VLNError

if TYPE_CHECKING:
    from pandas import DataFrame

    from vlnlib.datasets import Dataset

NOTES = {
    "SPL-route": "SPL is by the shortest distance from start to goal, and SPL-route by the length "
    "of the annotated route, as in HAMT and DUET.",
    "nDTW-ORAR": "nDTW divides by the route's nodes, and nDTW-ORAR by twice their square root. "
    "Compare only like with like.",
}


def declare(commands: Any) -> None:
    sub = add_command(commands, "score", score, "score or check files of trajectories")
    sub.add_argument("--dataset", required=True)
    sub.add_argument("--split", help="a split, or several joined by commas")
    sub.add_argument(
        "--annotations", type=Path, metavar="FILE", help="your own episodes, in place of --split"
    )
    sub.add_argument("--partial", action="store_true", help="allow missing episodes")
    sub.add_argument(
        "--check", action="store_true", help="only test the file, as R2R's leaderboard will"
    )
    sub.add_argument("--episodes", type=Path, metavar="OUT.csv", help="write each episode's scores")
    sub.add_argument("--json", action="store_true", help="print the means as JSON")
    sub.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="predictions, or a folder of them"
    )


def score(options: argparse.Namespace) -> None:
    from vlnlib.datasets import load_dataset
    from vlnlib.files import write_atomically
    from vlnlib.outputs import without_formulas
    from vlnlib.scoring import with_annotations
    from vlnlib.scoring.episodes import episodes_of

    if not (options.split or options.annotations):
        raise VLNError("name the episodes to score, with --split or --annotations")
    if options.episodes and options.episodes.suffix.lower() != ".csv":  # it may be a prediction
        raise VLNError(f"--episodes takes the name of a .csv file to write, not {options.episodes}")
    dataset, split = load_dataset(options.dataset), options.split
    if options.annotations:
        dataset, split = with_annotations(dataset, options.annotations), options.annotations.name
    scores = _table(dataset, split, options)
    if options.episodes:
        write_atomically(options.episodes, without_formulas(scores.to_csv()).encode())
    if options.json:
        print(json.dumps(scores.mean().to_dict() | {"episodes": len(scores)}))
        return
    count = f"{len(scores)} of {len(episodes_of(dataset, split))} episodes"
    print(f"{dataset.name} {split}: {count}{' pass the check' if options.check else ''}")
    if not scores.empty:
        print(scores.mean().to_string(float_format="{:z.2f}".format))
    for name in NOTES.keys() & set(scores):
        print(NOTES[name])


def _table(dataset: "Dataset", split: str, options: argparse.Namespace) -> "DataFrame":
    """A row for each episode. A check knows no goals, so it gives only the length walked."""
    from vlnlib.metrics import orar_scores, route_spl
    from vlnlib.scoring.check import check
    from vlnlib.scoring.episodes import episodes_of
    from vlnlib.scoring.paths import score_file, score_paths

    if options.check:
        paths = check(dataset, split, options.files, options.partial)
        return score_paths(dataset, split, paths).filter(["TL"])
    scores = score_file(dataset, split, options.files, options.partial)
    episodes = [e for e in episodes_of(dataset, split).values() if e.id in scores.index]
    if dataset.setting == "streets":
        return orar_scores(episodes, scores)
    return route_spl(dataset.graph, episodes, scores) if options.annotations else scores
