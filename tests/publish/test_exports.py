"""Tables and figures become files, which say where their numbers come from."""

import base64
import re
from threading import Event

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook, new_output
from PIL import Image
from pypdf import PdfReader

from vlnlib import viz
from vlnlib.cli import main
from vlnlib.outputs import BATCH, FILES
from vlnlib.publish.checkout import tidy
from vlnlib.publish.exhibits import exhibits_of
from vlnlib.publish.kernel import execute
from vlnlib.viz.export import files, latex

GAINS = {
    "name": "gains",
    "caption": "Is <b> & [this](x.md) text?",
    "source": "paper",
    "split": "dev",
}
LINES = {"name": "lines", "caption": "It rises.", "alt": 'A "line".', "source": "ours", "split": ""}
LINES |= {"profile": "notebook"}
LABEL = "=1+1 <b>b</b> *c* [d](method.md) $\\e$ | _f_"


def test_a_run_and_its_saved_outputs_give_the_same_named_files(book, tmp_path, monkeypatch, capsys):
    table = "table = pd.DataFrame({'γ_1, %': [1.5, -0.001]}, ['[a]', 'b&c'])\ntable"
    arguments = book(
        "import pandas as pd\nfrom vlnlib import viz\nviz.use_theme()",
        (table, {"exhibits": {"tables": [GAINS]}}),
        ("viz.plot_lines(table, 'y', 'title')", {"exhibits": {"figures": [LINES]}}),
        "viz.say('[next](02_b.ipynb), [how](../docs/method.md#intervals), [gone](03_c.ipynb)')",
    )
    book(name="02_b")
    out, saved = tmp_path / "out", tmp_path / "saved"
    assert main([*arguments, "--profile", "study"]) == 0
    assert "In the book's" not in capsys.readouterr().out
    assert "vlnlib.files" not in (out / "01_a.ipynb").read_text()

    files = {x.relative_to(out).as_posix() for x in out.glob("[tf]*/**/*.*")}
    assert files == {"tables/01_a/gains.csv", "tables/01_a/gains.tex", "figures/01_a/lines.pdf"}
    tex = (out / "tables/01_a/gains.tex").read_text()
    assert "% A paper's numbers, not ours. Profile: none. Split: dev.\n" in tex
    assert r"$\gamma$\_1, \%" in tex and r"b\&c & 0.00" in tex

    rows = pd.read_csv(out / "tables/01_a/gains.csv", index_col=0)
    assert rows.loc["[a]"].tolist() == [1.5, "a paper's", "none", "dev"]
    about = "Our numbers, not a paper's. Profile: study. Split: none."
    (drawn,) = PdfReader(out / "figures/01_a/lines.pdf").pages
    assert about in drawn.extract_text() and "title" in drawn.extract_text()
    assert drawn.mediabox.bottom < -5  # the page has grown to hold that line

    page = BeautifulSoup((out / "html/01_a.html").read_text(), "html.parser").article
    table, figure = page.select("figure")
    assert f"Table 1 (gains). {GAINS['caption']}" in table.text and "-0.00" not in table.table.text
    assert figure.img["alt"] == LINES["alt"] and about in figure.text
    assert {a["href"] for a in page.select("a:not(.headerlink)")} == {
        "../tables/01_a/gains.csv",
        "../tables/01_a/gains.tex",
        "_images/01_a/lines.png",
        "../figures/01_a/lines.pdf",
        "02_b.html",
        "method.html#intervals",
    }

    source, executed = (nbformat.read(x / "01_a.ipynb", 4) for x in (tmp_path / "src", out))
    nbformat.write(tidy(executed, source, {}), tmp_path / "src/01_a.ipynb")
    monkeypatch.setattr("vlnlib.publish.book.NOTEBOOKS", tmp_path / "src")
    (saved / "html").mkdir(parents=True)
    (saved / "index.html").write_text("mine")
    assert main(["book", "--out", str(saved)]) == 0
    for name in ("01_a/gains.csv", "01_a/gains.tex"):
        assert (saved / "tables" / name).read_bytes() == (out / "tables" / name).read_bytes()
    with Image.open(saved / "figures/01_a/lines.png") as picture:
        assert picture.text["Description"] == f"It rises.\n{about}"
    assert [path.read_text() for path in saved.glob("kept/*/*")] == ["mine"]
    assert main(["book", "--out", str(out)]) == 1
    assert "holds a run" in capsys.readouterr().err


def test_a_cell_shows_each_figure_once_and_in_order(tmp_path):
    cells = {
        "import matplotlib.pyplot as plt, pandas as pd\nfrom vlnlib import viz\n"
        "def plot(title):\n    return viz.plot_lines(pd.DataFrame([1, 2]), 'y', title)\n"
        "plot('with no theme')": [""],
        "viz.use_theme()\nplt.title('mine')\nplot('a')\nplot('b')": ["mine", "a", "b"],
        "kept = plot('c')": ["c"],
        "kept": ["c"],
        "plot('d')\nplt.show()\nplot('e');": ["d", "e"],
    }
    source = new_notebook(cells=[new_code_cell(text) for text in cells])
    notebook, problem = execute(source, {}, tmp_path, Event())
    assert not problem
    for cell, titles in zip(notebook.cells, cells.values(), strict=True):
        assert all("image/png" in output.data for output in cell.outputs)
        found = [output.data.get(FILES, {}).get("title", "") for output in cell.outputs]
        assert [base64.b64decode(title).decode() for title in found] == titles


def exhibits(*cells):
    metadata = {"papermill": {"parameters": {"profile": "paper"}}}
    return exhibits_of(new_notebook(cells=list(cells), metadata=metadata))


def cell(*outputs, **declared):
    shown = [new_output("display_data", {"text/markdown": text}) for text in outputs]
    return new_code_cell(outputs=shown, metadata={"exhibits": declared})


def test_each_output_is_labelled_by_its_runs_and_a_label_stays_text(book, tmp_path, capsys):
    stated = {"exhibits": {"tables": [{"source": "ours", "split": "test", "profile": "paper"}] * 2}}
    arguments = book(
        "import pandas as pd\nfrom vlnlib import plug, study, viz\nviz.use_theme()\n"
        f"plug.register_experiment('mine', {LABEL!r}, 'streets', agent='arc')\n"
        "runs = study.get_runs(study.plan(['mine', 'street-random'], updates=1, hidden=4))\n"
        "runs += study.get_runs(study.plan(['arc'], updates=2, hidden=4))",
        ("display(viz.score_table(runs, 'dev', ['TC']))\npd.DataFrame([1])", stated),
        "viz.plot_scores(runs, 'test', ['TC'])",
        f"claim = {{{LABEL!r}: ('mine', 'street-random')}}\n"
        "viz.say_verdicts(study.compare_all(runs, claim, 'dev', 'TC'))",
        "viz.show_paper(pd.DataFrame([1]), 'Table 1', 'study')",
        "pd.DataFrame([1])",
        "viz.show_case(runs, 'test', {'mine': 'any failure'})",
    )
    assert main([*arguments, "--profile", "study"]) == 0
    assert "In the book's" not in capsys.readouterr().out
    out = tmp_path / "out"
    found = exhibits_of(nbformat.read(out / "01_a.ipynb", 4))
    assert [(x.profile, x.split, x.source) for x in found] == [
        ("quick", "generated town dev", "ours"),
        ("paper", "test", "ours"),
        ("quick", "generated town test", "ours"),
        ("quick", "generated town dev", "ours"),
        ("none", "not stated", "paper"),
        ("not stated", "not stated", ""),
        ("quick", "generated town test", "ours"),
    ]
    scores = pd.read_csv(out / "tables/01_a/table-1.csv", index_col=0)
    assert scores.index[0].startswith(f"'{LABEL}")
    assert scores.updates.dropna().tolist() == [1, 2]
    assert scores["did not learn"].iloc[0] == "⚠ 1 of 1 seeds"
    assert "Did not learn" in PdfReader(out / "figures/01_a/figure-1.pdf").metadata.subject
    assert pd.read_csv(out / "tables/01_a/table-3.csv").here.tolist() == ["no verdict"]

    page = BeautifulSoup((out / "html/01_a.html").read_text(), "html.parser").article
    assert "Its results come from quick runs on generated town" in page.text
    for source in page.select(".cell_input"):
        source.decompose()
    assert page.text.count("=1+1") == page.text.count(LABEL) > 6
    assert not [x for x in page.select("b, em, a") if x.text in ("b", "c", "d", "f")]


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        ([{"name": "a"}, {"name": "a"}], ["a", "a-2"]),
        ([{"name": "../My table"}, {}], ["my-table", "table-2"]),
        ([{"name": "a", "source": "paper"}, {"name": "b"}, {"name": "c"}], ["b", "c"]),
        ([{"name": "a"}], ["table-1", "table-2"]),
        ("a", ["table-1", "table-2"]),
    ],
)
def test_every_table_gets_a_name_of_its_own_and_never_anothers(tables, names):
    assert [x.name for x in exhibits(cell("| a |", "| b |", tables=tables))] == names


@pytest.mark.parametrize(
    ("text", "typeset"),
    [
        ("a < b | c > d", "a $<$ b $|$ c $>$ d"),
        ("λ Δ ε Α", r"$\lambda$ $\Delta$ $\epsilon$ $A$"),
        ("−1 ± 2 † ⚠", r"$-$1 $\pm$ 2 $\dagger$ $(!)$"),
        ("s₁ m² café 北", r"s\textsubscript{1} m\textsuperscript{2} café (U+5317)"),
        ("[a]", "{}[a]"),
        ("*", "{}*"),
    ],
)
def test_latex_holds_only_what_its_usual_fonts_can_set(text, typeset):
    assert f"\n{typeset} & 1 " in latex(pd.DataFrame({"x": [1]}, [text]))


def test_no_table_has_a_negative_zero(monkeypatch):
    shown, table = [], pd.DataFrame({"x": [-0.04, -0.5], "y": ["a|b", "c"]}).round(1)
    monkeypatch.setenv(BATCH, "1")
    monkeypatch.setattr(viz.text, "display", lambda data, **_: shown.append(data["text/markdown"]))
    viz.text.say_table(table, {})
    assert "| 0 | 0.0 | a&#124;b |" in shown[0]
    for text in (base64.b64decode(x).decode() for x in files(table)[FILES].values()):
        assert re.findall(r"-?0\.\d", text) == ["0.0", "-0.5"]
