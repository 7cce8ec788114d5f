"""The tables of results in the README and the manual, written from the published runs.

A page asks for one with the line `<!-- table: NAME -->`, and the table follows that line.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from vlnlib.analysis import Estimate, claims, rivals, stopping
from vlnlib.analysis.learning import collapses
from vlnlib.analysis.statistics import (
    compare,
    experiments_of,
    pick,
    runs_of,
    summarise,
    unequal_budgets,
)
from vlnlib.extras.scout import ROOM_IDEAS, STREET_IDEAS
from vlnlib.files import PACKAGE, read_text, shipped, write_atomically
from vlnlib.metrics import HEADLINE
from vlnlib.publish import pilots
from vlnlib.records import Evaluation, Run
from vlnlib.study import label, recorded_runs

Runs = Sequence[Run]
PAGES = [PACKAGE.parent / page for page in ("README.md", "docs/results.md", "docs/method.md")]
PAGES += [PACKAGE.parent / page for page in ("docs/drawn-worlds.md", "docs/text-agents.md")]
TABLE = re.compile(r"<!-- table: (.+?) -->\n.*?<!-- end -->", re.DOTALL)


def scores(names: str, splits: str, runs: Runs) -> str:
    """The headline score of each experiment on each split."""
    own = pick(runs, *names.split())
    rows = {
        label(name) + " ⚠" * bool(collapses(runs_of(own, name))): [
            _score(runs_of(own, name), split) for split in splits.split()
        ]
        for name in experiments_of(own)
    }
    table = pd.DataFrame(rows, splits.split()).T.rename_axis(HEADLINE[own[0].config.setting])
    return markdown(table.reset_index())


def gains(pairs: Sequence[tuple[str, str, str]], runs: Runs) -> str:
    """For each (text, experiment, rival), both reported scores and their difference."""
    rows = []
    for text, *pair in pairs:
        after, before = (runs_of(runs, name) for name in pair)
        means = (_score(arm, arm[0].reported).split()[0] for arm in (before, after))
        mark, metric = " ⚠" * bool(collapses(before + after)), HEADLINE[after[0].config.setting]
        budgets = "".join(f" ({note})" for note in unequal_budgets(after + before))
        rows.append([text + budgets + mark, metric, *means, claims.beats(runs, *pair).difference])
    columns = ["change", "score", "before", "after", "gain [95% interval]"]
    return markdown(pd.DataFrame(rows, columns=columns))


def baselines(names: Sequence[str], runs: Runs) -> str:
    """Each one's score, and its quickest seed's training time, as some runs shared a core."""
    rows = []
    for name in names:
        seeds = runs_of(runs, name)
        minutes = min(run.record["cost"]["training_seconds"] for run in seeds) / 60
        score = f"{HEADLINE[seeds[0].config.setting]} {_score(seeds, seeds[0].reported)}"
        train = f"`python -m vlnlib train {name} --profile study --retrain`"
        rows.append([label(name), score, f"{minutes:.0f}", train])
    return markdown(pd.DataFrame(rows, columns=["agent", "score", "minutes", "command"]))


def left_out(runs: Runs) -> str:
    """Scout with and without each idea, on the split that its ideas are chosen on."""
    rows = []
    for ideas, split in ((STREET_IDEAS, "dev"), (ROOM_IDEAS, "val_unseen")):
        for idea, pair in ideas.items():
            config = runs_of(runs, pair[0])[0].config
            metric, mark = HEADLINE[config.setting], " ⚠" * bool(collapses(pick(runs, *pair)))
            about = [f"{config.setting}, {metric}", idea + mark, f"{config.updates:,}"]
            means = (_score(runs_of(runs, name), split).split()[0] for name in pair)
            rows.append([*about, *means, compare(runs, *pair, split, metric).difference])
    columns = ["task", "idea", "updates", "with it", "without it", "its worth [95% interval]"]
    return markdown(pd.DataFrame(rows, columns=columns))


def findings(chosen: Sequence[claims.Claim], runs: Runs) -> str:
    found = claims.findings(runs, chosen)
    return "\n\n".join([markdown(claims.as_text(found)), *claims.footnotes(found)])


def tuning_rates(runs: Runs) -> str:
    """The runs that the rate of fine-tuning was chosen with. They are kept apart from the rest."""
    rows = [
        [label(run.name), f"{run.config.tuning_rate:g}", f"{run.scores('val_seen').SPL.mean():.1f}"]
        for run in map(Run.load, shipped("results").glob("tuning/*"))
    ]
    return markdown(pd.DataFrame(sorted(rows), columns=["agent", "rate", "val-seen SPL"]))


def contest(runs: Runs) -> str:
    """Each rival's own main step, and then PRESS's lead over it."""
    rows = []
    for name in rivals.among(runs):
        step, lead = rivals.main_step(runs, name), rivals.lead_over(runs, "press-spoken", name)
        verdict = rivals.NOT_REPRODUCED if rivals.NOT_REPRODUCED in lead.notes else lead.verdict
        text = rivals.MAIN_STEPS[name].text
        rows.append([label(name), text, step.difference, lead.difference, verdict])
    columns = ["rival", "its main step", "gain in SR", "PRESS's lead in SPL", "PRESS is better"]
    return markdown(pd.DataFrame(rows, columns=columns))


def thresholds(names: Sequence[str], runs: Runs) -> str:
    return markdown(stopping.threshold_table(pick(runs, *names)).reset_index())


def zero_shot(runs: Runs) -> str:
    """The example's text agent. Of NavGPT's file only our scores are kept, as it is not ours."""
    folder, split = shipped("results") / "zero-shot", "val_unseen"
    theirs = pd.read_csv(folder / "navgpt.csv", dtype={"instr_id": str, "path_id": str})
    record = {"experiment": "NavGPT", "profile": "", "config": {"dataset": "r2r", "seed": 0}}
    scored = Evaluation(split, theirs.set_index("instr_id").assign(path=""))
    arms = {
        "Random": runs_of(runs, "room-random"),
        "Flan-T5 small, zero-shot": [Run.load(folder / "flan-t5")],
        "NavGPT, zero-shot": [Run.in_memory(folder, record, [scored])],
        "PRESS with the LSTM, trained": runs_of(runs, "press-lstm"),
    }
    summary = summarise([run for arm in arms.values() for run in arm], split, partial=True)
    cells = summary.apply(lambda row: Estimate(row["mean"], row.low, row.high), axis=1).map(str)
    rows = [
        [name, len(arm), *(cells[arm[0].experiment, metric] for metric in ("SR", "SPL"))]
        for name, arm in arms.items()
    ]
    return markdown(pd.DataFrame(rows, columns=["agent", "seeds", "SR", "SPL"]))


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    text = "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    return re.sub(r"(?<![\w-])-(?=\d)", "−", text)


def _score(seeds: Runs, split: str) -> str:
    row = summarise(seeds, split).loc[seeds[0].experiment, HEADLINE[seeds[0].config.setting]]
    return f"{row['mean']:z.1f} [{row.low:z.1f}, {row.high:z.1f}]"


PUBLISHED_PAIR = "arc-l2stop[direction_weight=0.6,stop_weight=20.0]"
TABLE_1 = ["ga", "ga-l2stop", "rconcat", "rconcat-l2stop", "arc", "arc-l2stop", PUBLISHED_PAIR]
STREETS = f"street-random {' '.join(TABLE_1)} l2stop-blind l2stop-no-instruction street-teacher"
HEADLINES = [
    ("attention over the words: ARC, in place of RCONCAT", "arc", "rconcat"),
    ("L2STOP, added to ARC", "arc-l2stop", "arc"),
    ("L2STOP, added to RCONCAT", "rconcat-l2stop", "rconcat"),
    ("stochastic sampling, in place of teacher forcing", "press-lstm", "press-lstm-tf"),
    ("stochastic sampling, in place of student forcing", "press-lstm", "press-lstm-sf"),
    ("BERT, in place of words learned from scratch", "press-bert", "press-lstm"),
    ("GPT, in place of words learned from scratch", "press-gpt", "press-lstm"),
    ("three instructions, in place of one", "press-three", "press-bert"),
]
TEMPLATED = [
    f"{agent}[dataset=templated-{x}]" for x in ("even", "varied") for agent in ("arc", "arc-l2stop")
]
TOUCHDOWN = "touchdown-random touchdown-traffic touchdown-arc touchdown-arc-l2stop"
ROOMS = (
    "room-random follower press-lstm-sf press-lstm-tf press-lstm press-gpt press-bert press-three"
)
RIVALS = (
    "speaker-follower speaker-follower-pragmatic self-monitoring regretful fast "
    "envdrop-rl envdrop-spoken envdrop press-spoken press-spoken-three"
)
CROSSED = [
    ("L2STOP's head, added to PRESS with the LSTM", "press-l2stop", "press-lstm-short"),
    ("only its two branches, with λ = 1", "press-two-branches", "press-lstm-short"),
    ("stochastic sampling, added to ARC + L2STOP", "l2stop-sampling", "arc-l2stop-short"),
    ("a frozen MiniLM encoder, added to ARC + L2STOP", "l2stop-pretrained", "arc-l2stop-short"),
]
SCOUTS = [
    ("Scout on streets, in place of ARC + L2STOP", "scout-streets", "arc-l2stop"),
    ("Scout in rooms, in place of PRESS's whole recipe", "scout-rooms", "press-spoken"),
    ("Scout on Touchdown, in place of following traffic", "scout-touchdown", "touchdown-traffic"),
]
DRAWN = [
    ("ARC + L2STOP in the town: pixels, in place of no sight", "town-pixels", "town-blind"),
    ("PRESS in the houses: pixels, in place of no sight", "houses-pixels", "houses-blind"),
    ("ARC + L2STOP in the town: symbols, in place of pixels", "town-symbols", "town-pixels"),
    ("PRESS in the houses: symbols, in place of pixels", "houses-symbols", "houses-pixels"),
]
TABLES: dict[str, Callable[[Runs], str]] = {
    "baselines": partial(baselines, ["arc", "arc-l2stop", "press-lstm-tf", "press-lstm"]),
    "headlines": partial(gains, HEADLINES),
    "streets": partial(scores, STREETS, "dev test"),
    "rooms": partial(scores, ROOMS, "val_seen val_unseen"),
    "thresholds": partial(thresholds, TABLE_1),
    "touchdown": partial(scores, TOUCHDOWN, "test"),
    "L2STOP": partial(findings, claims.L2STOP),
    "PRESS": partial(findings, claims.PRESS),
    "rivals": partial(scores, RIVALS, "val_seen val_unseen"),
    "contest": contest,
    "crossed": partial(gains, CROSSED),
    "Scout": partial(gains, SCOUTS),
    "left out": left_out,
    "templated": partial(thresholds, TEMPLATED),
    "drawn worlds": partial(gains, DRAWN),
    "street pilots": lambda runs: markdown(pilots.table("streets")),
    "room pilots": lambda runs: markdown(pilots.table("rooms")),
    "tuning rates": tuning_rates,
    "zero-shot": zero_shot,
}


def current_pages() -> dict[Path, str]:
    """Each page of a checkout, with its tables as the published runs give them now."""
    runs = [run for run in recorded_runs("study") if run.origin == "published"]

    def fill(found: re.Match[str]) -> str:
        return f"<!-- table: {found[1]} -->\n\n{TABLES[found[1]](runs)}\n\n<!-- end -->"

    return {path: TABLE.sub(fill, read_text(path)) for path in PAGES}


def refresh_pages() -> None:
    for path, text in current_pages().items():
        if text != read_text(path):
            write_atomically(path, text.encode())
