"""`score`: the scores of anyone's trajectories."""

import argparse
import json
from pathlib import Path
from typing import Any

from vlnlib.cli.options import add_command


def declare(commands: Any) -> None:
    sub = add_command(commands, "score", score, "score a file of trajectories")
    sub.add_argument("--dataset", required=True)
    sub.add_argument("--split", required=True)
    sub.add_argument("--partial", action="store_true", help="allow missing episodes")
    sub.add_argument("--json", action="store_true")
    sub.add_argument("file", type=Path, metavar="FILE", help="an array of {instr_id, trajectory}")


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
