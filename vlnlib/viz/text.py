"""Computed sentences, tables and source listings."""

import inspect
import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from vlnlib.datasets.catalogue import GENERATED
from vlnlib.study import Run, summarise
from vlnlib.study.experiments import label

OBSERVATIONS = {
    "places": "symbolic map observations",
    "captions": "captions in place of images",
    "panoramas": "rendered panoramas",
    "resnet": "ResNet features",
}


def say(markdown: str) -> None:
    """Show a sentence computed from results. It is Markdown, so not for other people's text."""
    display(Markdown(markdown))


def show_source(*objects: Any) -> None:
    """Show the library's own code, so that what is read is what runs."""
    sources = "\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in objects)
    say(f"```python\n{sources}```")


def describe(runs: Sequence[Run], split: str) -> str:
    """What a table or figure of these runs shows: profile, data, observations and seeds."""
    run = max(runs, key=lambda run: run.config.learns)
    config, seeds = run.config, sorted({run.config.seed for run in runs})
    data = f"{'generated ' * (config.dataset in GENERATED)}{config.dataset} {split}"
    seen = [OBSERVATIONS[config.observations]] * config.learns
    count = f"{len(seeds)} seed{'s' * (len(seeds) > 1)}"
    return "; ".join([f"{run.record['profile']} profile", data, *seen, count])


def score_table(runs: Sequence[Run], split: str) -> pd.DataFrame:
    """Each experiment's mean scores, with 95% intervals over seeds and paths."""
    summary = summarise(runs, split)
    cells = summary.apply("{0[mean]:.1f} [{0[low]:.1f}, {0[high]:.1f}]".format, axis=1)
    table = cells.unstack(sort=False).rename(index=label)
    say(f"*{describe(runs, split)}. Mean [95% interval].*")
    return table.rename_axis(index=None, columns=None)
