"""`python -m benchmarks`: vlnlib against a plain implementation, side by side on one core."""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from benchmarks.commands import commands, notebooks
from benchmarks.pictures import pictures
from benchmarks.scaling import scaling
from benchmarks.speed import Rows, speed
from benchmarks.widgets import widgets
from vlnlib.errors import VLNError
from vlnlib.training.device import one_core

PARTS: dict[str, Callable[[str], Iterable[Rows]]] = {  # each gives tables for a profile
    "streets": partial(speed, "streets"),
    "rooms": partial(speed, "rooms"),
    "scaling": lambda profile: [scaling()],
    "widgets": lambda profile: [widgets(profile)],
    "pictures": pictures,
    "commands": lambda profile: [commands(profile)],
    "notebooks": lambda profile: [notebooks(profile)],
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "--profile", choices=("study", "quick"), default="study", help="quick needs no data"
)
parser.add_argument("--only", choices=PARTS, nargs="+")
options = parser.parse_args()
try:
    with one_core():
        for part in options.only or PARTS:
            print(f"\n== {part}" + f", {options.profile} profile" * (part != "scaling"))
            for rows in PARTS[part](options.profile):
                text = pd.DataFrame(rows).to_string(index=False, float_format="{:,.1f}".format)
                print(text, end="\n\n", flush=True)
except VLNError as error:
    sys.exit(f"error: {error}")
