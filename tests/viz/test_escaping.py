"""Users' text stays text, and a data set's sentences stay out of a book."""

from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from vlnlib import viz
from vlnlib.outputs import BATCH, SHOW_TEXT, plain, without_formulas
from vlnlib.study import get_runs, plan
from vlnlib.viz.export import latex


@pytest.mark.parametrize(
    "text",
    ["<i>a</i> &amp;", "*a* _b_ `c` ~~d~~", "[a](b) ![c](d)", "a | b", r"$x$ \*", "1.0 [-2, 3]"],
)
def test_markdown_shows_a_text_as_it_is(text):
    reader = MarkdownIt().enable(["table", "strikethrough"]).use(dollarmath_plugin)
    page = BeautifulSoup(reader.render(f"| a |\n|---|\n| {plain(text)} |"), "html.parser")
    assert page.td.contents == [text]


def test_a_spreadsheet_computes_no_text_and_numbers_stay():
    numbers = '-1.5,-1e-05,"-2.0 [-3.1, 0.4]",-,a=b\n'
    assert without_formulas(numbers) == numbers
    assert without_formulas("=1+1,+a,-1+1,@b,\t=c\n") == "'=1+1,'+a,'-1+1,'@b,'\t=c\n"


def test_latex_sets_every_part_of_a_table_as_text():
    text, index = r"\x_%", pd.Index([r"\x_%"], name=r"\x_%")
    typeset = latex(pd.DataFrame([[text]], index, index))
    assert typeset.count(r"\textbackslash x\_\%") == 5


def test_a_plot_shows_any_label():
    labels = ["_mine", r"$\nothing$"]
    viz.plot_lines(pd.DataFrame([[1, 2]], columns=labels), "y", "title")
    viz.theme.heading(plt.gca(), labels[1])
    plt.gcf().draw_without_rendering()
    assert [text.get_text() for text in plt.gca().get_legend().texts] == labels
    plt.close()


def test_a_batch_run_quotes_no_real_data_set_unless_asked(houses, monkeypatch, capsys):
    runs, first = get_runs(plan(["room-random"])), houses.episodes("val_unseen")[0]

    def quoted():
        viz.plot_episode(runs, first.id)
        viz.plot_walk(houses, replace(first, route=first.route[:2]))
        texts = [capsys.readouterr().out, plt.gca().figure.axes[0].get_title()]
        texts += [widget(runs).still()[0].above for widget in (viz.BeTheAgent, viz.EpisodePlayer)]
        plt.close("all")
        return [first.instruction[:15] in text for text in texts]

    monkeypatch.setenv(BATCH, "1")
    assert all(quoted())
    monkeypatch.setattr("vlnlib.viz.export.is_generated", lambda name: False)
    assert not any(quoted())
    monkeypatch.setenv(SHOW_TEXT, "1")
    assert all(quoted())
