"""`speak`: the learned speaker's instructions, as a file of training paths in R2R's format."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from vlnlib.cli.options import add_command, check_new, choosing_options, jobs_asked
from vlnlib.errors import VLNError


def declare(commands: Any) -> None:
    sub = add_command(commands, "speak", speak, "describe the training buildings' shortest paths")
    sub.add_argument("file", type=Path, metavar="FILE")
    sub.add_argument("--count", type=int, metavar="N", help="so many paths (default: all)")
    choosing_options(sub, "the data set, or what the speaker sees")


def speak(options: argparse.Namespace) -> None:
    from vlnlib.datasets import load_dataset
    from vlnlib.extras.rivals.speaking import load_speaker, wordless_episodes
    from vlnlib.files import write_atomically

    check_new(options.file)
    if not options.file.parent.is_dir():
        raise VLNError(f"there is no folder {options.file.parent} to write {options.file.name} in")
    if options.count is not None and options.count < 1:
        raise VLNError(f"--count {options.count}: it must be 1 or more")
    (job,) = jobs_asked(options, ["press-lstm"], [0])
    dataset = load_dataset(job.config.dataset)
    routes, speaker = wordless_episodes(dataset, options.count), load_speaker(job.config)
    records = [
        {
            "path_id": episode.path_id,
            "scan": dataset.buildings[episode.route[0]],
            "path": [dataset.graph.ids[node] for node in episode.route],
            "heading": math.radians(episode.heading),
            "instructions": [episode.instruction],
        }
        for episode in speaker.describe(routes)
    ]
    write_atomically(options.file, json.dumps(records).encode())
    scores = ", ".join(f"{bleu:.1f} on {split}" for split, bleu in speaker.bleu.items())
    print(f"Wrote {len(records):,} paths to {options.file}. The speaker's BLEU is {scores}.")
