"""Computed sentences, tables and source listings."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from vlnlib.analysis.health import collapses
from vlnlib.analysis.provenance import describe
from vlnlib.analysis.statistics import Comparison, check_some, fit_to_say, is_toy
from vlnlib.errors import MissingData, command
from vlnlib.study import Run, summarise
from vlnlib.viz.export import files
from vlnlib.viz.theme import labels


def say(markdown: str) -> None:
    """Show a sentence computed from results. It is Markdown, so not for other people's text."""
    display(Markdown(markdown))


def introduce(runs: Sequence[Run]) -> None:
    """Say whose results a notebook is about to show."""
    check_some(runs)
    profile, origins = runs[0].record["profile"], {run.origin for run in runs}
    if origins == {"published"}:
        text = "the **recorded `study` runs**, which we trained on real data"
    elif is_toy(runs):
        text = (
            "**one-seed `quick` runs in generated worlds**. They show how things work, but luck "
            "decides much of each difference, so they get no verdict"
        )
    else:
        text = f"**`{profile}` runs**, {'some ' * ('published' in origins)}trained on this machine"
    other = "" if origins == {"published"} else " Prose about `study` describes our recorded runs."
    say(f"*The results below come from {text}.{other}*")


@contextmanager
def needs_data() -> Iterator[None]:
    """Around code that draws a real map or sentence. Without the data it says so, and goes on."""
    try:
        yield
    except MissingData:
        say(f"*Drawing this takes the real data. To fetch it: `{command('data', 'fetch')}`*")


def show_source(*objects: Any) -> None:
    """Show the library's own code, so that what is read is what runs."""
    sources = "\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in objects)
    say(f"```python\n{sources}```")


def protocol(run: Run) -> str:
    """What a room run was given, for a table that also holds other people's systems."""
    config = run.config
    if run.origin == "file":
        return "not known: its trajectories come from a file"
    if not run.trained:
        return "is told the route" if config.kind.oracle else "sees and reads nothing"
    heard = ("one instruction", "two instructions", "three instructions")[config.instructions - 1]
    extra = "extra data" if config.extra_paths else "no extra data"
    extra = "speaker-made data" if config.generated else extra
    return f"{config.source.label(config)}, {heard}; {extra}; last checkpoint"


def score_table(runs: Sequence[Run], split: str, metrics: Sequence[str] = ()) -> pd.DataFrame:
    """Each experiment's mean scores, with 95% intervals over seeds and places. All by default."""
    summary = summarise(runs, split)
    cells = summary.apply("{0[mean]:z.1f} [{0[low]:z.1f}, {0[high]:z.1f}]".format, axis=1)
    table = cells.unstack(sort=False).rename(index=labels(runs))
    caption(runs, split, "Mean")
    return table[list(metrics) or table.columns].rename_axis(index=None, columns=None)


def caption(runs: Sequence[Run], split: str, what: str) -> None:
    failed = collapses(runs)
    caution = f" ⚠ **Did not learn:** {escape(failed)}." * bool(failed)
    say(f"*{describe(runs, split)}. {what} [95% interval].*{caution}")


def say_verdicts(
    claims: Mapping[str, Comparison], metric: str = "TC", runs: Sequence[Run] = ()
) -> None:
    """A table of claims with their paired differences and, unless the `runs` are toys, verdicts."""
    rows = [(claim, str(c.difference), fit_to_say(c, runs).verdict) for claim, c in claims.items()]
    table = pd.DataFrame(rows, columns=["claim", f"difference in {metric} [95% interval]", "here"])
    say_table(table.set_index("claim"), {"here": "**{}**".format})


def say_table(table: pd.DataFrame, styles: Mapping[str, Callable[[Any], str]]) -> None:
    """A table in Markdown. `styles` mark up some columns' cells; exported files stay plain."""
    marked = table.assign(**{name: table[name].map(f) for name, f in styles.items()}).reset_index()
    rows = [marked.columns, ["---"] * marked.shape[1], *marked.to_numpy()]
    markdown = "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in rows)
    display({"text/markdown": markdown} | files(table), raw=True)


def _cell(value: object) -> str:
    text = f"{value:z}" if isinstance(value, float) else str(value)
    return re.sub(r"(?<!\\)\|", r"\\|", text)  # a bare | would end the cell


def show_paper(table: pd.DataFrame, source: str, profile: str) -> None:
    """Published numbers, marked as such. Scores in a generated world don't belong beside them."""
    if profile == "quick":
        return say(f"*The paper's {source} is not shown beside scores in a generated world.*")
    say(f"***The paper's numbers, not ours:*** *its {source}.*")
    display(table.astype(object).fillna("-"))
