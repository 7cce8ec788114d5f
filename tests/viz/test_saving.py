"""One call saves a table or a figure, with its caption and the runs that it shows."""

import inspect

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from pypdf import PdfReader

from vlnlib import viz
from vlnlib.errors import VLNError
from vlnlib.study import get_runs, plan

CAPTION = r"100% of $5 & \more, with λ"
ABOUT = "Our numbers, not a paper's. Profile: quick. Split: generated houses val_seen."


def test_every_plot_gives_its_figure():
    plots = [getattr(viz, name) for name in viz.__all__ if name.startswith("plot_")]
    assert {inspect.signature(x).return_annotation for x in plots} == {Figure, Figure | None}


def test_tables_and_figures_are_saved_with_their_caption_and_their_runs(tmp_path, capsys):
    runs = get_runs(plan(["room-random"]))
    table, figure = viz.score_table(runs, "val_seen"), viz.plot_scores(runs, "val_seen", ["SR"])
    assert "quick profile; generated houses val_seen" in capsys.readouterr().out
    for thing, name in [(table[["SR"]], "my scores.tex"), (figure, "a.pdf"), (figure, "a.PNG")]:
        viz.save(thing, tmp_path / "new" / name, CAPTION)
    plt.close(figure)

    tex = (tmp_path / "new/my scores.tex").read_text(encoding="utf-8")
    assert r"\caption{100\% of \$5 \& \textbackslash more, with $\lambda$}" in tex
    assert all(x in tex for x in [f"% {ABOUT}\n", r"\label{tab:my-scores}", table.SR.iloc[0]])
    printed = PdfReader(tmp_path / "new/a.pdf").pages[0].extract_text()
    assert all(x in printed for x in [CAPTION, ABOUT, "SR (%)"])
    with Image.open(tmp_path / "new/a.PNG") as picture:
        assert picture.text["Description"] == f"{CAPTION}\n{ABOUT}"

    viz.save(table, tmp_path / "plain.tex")
    assert r"\caption{Mean [95\% interval]: quick profile" in (tmp_path / "plain.tex").read_text()
    viz.save(pd.DataFrame({"x": ["=1"]}), tmp_path / "own.csv", runs=runs, split="val_seen")
    row = pd.read_csv(tmp_path / "own.csv", index_col=0).loc[0]
    assert row.tolist() == ["'=1", "ours", "quick", "generated houses val_seen"]


@pytest.mark.parametrize(
    ("thing", "name", "message"),
    [
        (pd.DataFrame([1]), "old.pdf", r"a table's name must end in \.csv or \.tex"),
        (Figure(), "old.pdf/a.png", "cannot write"),
        (None, "old.pdf", "but not NoneType"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_replaces_nothing(tmp_path, thing, name, message):
    (tmp_path / "old.pdf").write_text("mine")
    with pytest.raises(VLNError, match=message):
        viz.save(thing, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
