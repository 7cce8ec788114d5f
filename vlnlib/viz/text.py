"""Computed sentences, tables and source listings."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import unescape
from typing import Any

import IPython.display
import pandas as pd
from IPython.display import display

from vlnlib.analysis.intervals import Estimate
from vlnlib.analysis.learning import collapses
from vlnlib.analysis.provenance import describe, provenance, with_cautions
from vlnlib.analysis.statistics import (
    Comparison,
    check_some,
    episodes_by_experiment,
    fit_to_say,
    is_toy,
)
from vlnlib.edits import edited_since
from vlnlib.errors import MissingData, command
from vlnlib.outputs import plain
from vlnlib.study import Run, summarise
from vlnlib.viz.export import files, metadata
from vlnlib.viz.theme import labels

SHARED = "on the episodes that all runs have"


class Markdown(IPython.display.Markdown):
    """Outside a notebook, `display` prints its text, and not the name of its class."""

    def __str__(self) -> str:
        return unescape(self.data)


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
    if remark := edited_since(runs):
        say(f"**These results are not those of the code that you see: {plain(remark)}.**")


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
    if config.kind.act:
        return "the view in words, one instruction; no training"
    if not run.trained:
        return "is told the route" if config.kind.oracle else "sees and reads nothing"
    heard = ("one instruction", "two instructions", "three instructions")[config.instructions - 1]
    extra = "extra data" if config.extra_paths else "no extra data"
    extra = "speaker-made data" if config.generated else extra
    return f"{config.source.label(config)}, {heard}; {extra}; last checkpoint"


def score_table(
    runs: Sequence[Run], split: str, metrics: Sequence[str] = (), partial: bool = False
) -> pd.DataFrame:
    """Each experiment's mean scores, with 95% intervals over seeds and places. All by default.

    With `partial`, the episodes that some run lacks are left out for all.
    """
    summary = summarise(runs, split, partial)
    cells = summary.apply(lambda row: str(Estimate(row["mean"], row.low, row.high)), axis=1)
    table = cells.unstack(sort=False).rename(index=labels(runs))
    table = table[list(metrics) or table.columns].rename_axis(index=None, columns=None)
    if partial:
        table["episodes"] = [len(x) for x in episodes_by_experiment(runs, split, True).values()]
    what = f"Mean [95% interval], {SHARED}" if partial else "Mean [95% interval]"
    return captioned(with_cautions(table, runs), runs, split, what)


def captioned(table: pd.DataFrame, runs: Sequence[Run], split: str, what: str) -> pd.DataFrame:
    """Show the table's `caption`, and keep it with the table for `save`."""
    caption(runs, split, what)
    table.attrs["caption"] = f"{what}: {describe(runs, split)}."
    table.attrs["provenance"] = provenance(runs, split)
    return table


def caption(runs: Sequence[Run], split: str, what: str = "") -> None:
    """Say which runs the cell's next table shows, and `what` its numbers are."""
    text = plain(f"{describe(runs, split)}. {what}".strip(". "))
    caution = f" ⚠ **Did not learn:** {plain(collapses(runs))}." if collapses(runs) else ""
    display(Markdown(f"*{text}.*{caution}"), metadata=metadata(provenance(runs, split)))


def say_verdicts(
    claims: Mapping[str, Comparison], metric: str = "TC", runs: Sequence[Run] = ()
) -> None:
    """A table of claims with their paired differences, their verdicts and any notes on those.

    `runs` stands for the arms of any comparison that does not have its own, as `compare`'s do.
    """
    found = [fit_to_say(comparison, runs) for comparison in claims.values()]
    columns = {
        f"difference in {metric} [95% interval]": [str(x.difference) for x in found],
        "here": [x.verdict for x in found],
    }
    if any(x.notes for x in found):
        columns["note"] = ["; ".join(x.notes) for x in found]
    table = pd.DataFrame(columns, pd.Index(list(claims), name="claim"))
    shown = [entry for x in found for entry in provenance(x.runs, x.split)]
    say_table(table, {"here": "**{}**".format}, shown)


def say_table(
    table: pd.DataFrame,
    styles: Mapping[str, Callable[[str], str]],
    shown: Sequence[dict[str, str]] = (),
) -> None:
    """A table in Markdown. `styles` mark up some columns' texts; exported files stay plain.

    `shown` is the `provenance` of its runs.
    """
    cells = table.reset_index().map(lambda x: plain(f"{x:z}" if isinstance(x, float) else str(x)))
    marked = cells.assign(**{name: cells[name].map(style) for name, style in styles.items()})
    rows = [[plain(str(x)) for x in marked], ["---"] * marked.shape[1], *marked.to_numpy()]
    markdown = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    display({"text/markdown": markdown} | files(table), raw=True, metadata=metadata(list(shown)))


def show_paper(table: pd.DataFrame, source: str, profile: str) -> None:
    """Published numbers, marked as such. Scores in a generated world don't belong beside them."""
    if profile == "quick":
        return say(f"*The paper's {source} is not shown beside scores in a generated world.*")
    said = Markdown(f"***The paper's numbers, not ours:*** *its {source}.*")
    display(said, metadata={"vlnlib": {"source": "paper"}})
    display(table.astype(object).fillna("-"))
