"""`python -m benchmarks`: vlnlib against the baseline, side by side on one core."""

import argparse
import sys

import pandas as pd

from benchmarks.scaling import scaling
from benchmarks.speed import speed
from benchmarks.widgets import widgets
from vlnlib.errors import VLNError
from vlnlib.training.device import one_core

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "--profile", choices=("study", "quick"), default="study", help="quick needs no data"
)
parser.add_argument("--only", choices=("streets", "rooms", "scaling", "widgets"), nargs="+")
options = parser.parse_args()
try:
    with one_core():
        for part in options.only or ("streets", "rooms", "scaling", "widgets"):
            if part == "widgets":
                tables = [widgets(options.profile)]
            else:
                tables = [scaling()] if part == "scaling" else speed(part, options.profile)
            print(f"\n== {part}" + f", {options.profile} profile" * (part != "scaling"))
            for rows in tables:
                text = pd.DataFrame(rows).to_string(index=False, float_format="{:,.1f}".format)
                print(text, end="\n\n", flush=True)
except VLNError as error:
    sys.exit(f"error: {error}")
