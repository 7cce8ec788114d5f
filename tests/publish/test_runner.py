import os
import re
import signal
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tests.helpers import ROOT, alive, python, wait_for
from vlnlib.cli import main
from vlnlib.publish.notebooks import Notebook, tidy

PARAMETERS = 'profile = "quick"\nloud = True\nrate = 0.5\nsizes = [1]\nname = "x"'


@pytest.fixture
def book(tmp_path):
    """Writes a notebook that names a kernel nobody has, and gives the arguments that run it."""

    def write(*sources):
        cells = [
            new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
            *map(new_code_cell, sources),
        ]
        kernel = {"name": "gone", "display_name": "Gone", "language": "python"}
        (tmp_path / "src").mkdir(exist_ok=True)
        nbformat.write(
            new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / "src/01_a.ipynb"
        )
        return ["run", "--notebooks", str(tmp_path / "src"), "--out", str(tmp_path / "out")]

    return write


def test_parameters_arrive_typed_on_this_interpreter_and_sources_stay(book, tmp_path, capsys):
    arguments = book("import sys; print(sys.executable, profile, [loud, rate, sizes, name])")
    source = tmp_path / "src/01_a.ipynb"
    before = source.read_bytes()
    typed = ["-p", "loud", "false", "-p", "rate", "2", "-p", "sizes", "(3, 4)", "-p", "name", "07"]
    assert main([*arguments, "--only", "1", "--profile", "study", *typed]) == 0
    assert source.read_bytes() == before
    assert str(tmp_path / "out") in capsys.readouterr().out
    tidied = nbformat.reads(tidy(tmp_path / "out/01_a.ipynb", source, {}).decode(), 4)
    assert [cell.source for cell in tidied.cells[:-1]] == [PARAMETERS]
    assert (
        tidied.cells[-1].outputs[0].text == f"{sys.executable} study [False, 2.0, [3, 4], '07']\n"
    )
    assert "papermill" not in nbformat.writes(tidied)


def test_tables_and_figures_become_files_and_the_pages_link_up(book, tmp_path):
    arguments = book(
        "import pandas as pd\nfrom vlnlib import viz\nviz.use_theme()",
        "table = pd.DataFrame({'γ_1, %': [1.5, 2.0]}, ['[a]', 'b&c'])\ntable",
        "viz.plot_lines(table, 'y', 'title')",
        "viz.say('[next](02_b.ipynb), [how](../docs/results.md#method), [gone](03_c.ipynb)')",
    )
    cells = [new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})]
    nbformat.write(new_notebook(cells=cells), tmp_path / "src/02_b.ipynb")
    out = tmp_path / "out"
    (out / "figures").mkdir(parents=True)
    (out / "figures/01_a_02.pdf").write_text("from an earlier run")
    assert main(arguments) == 0
    assert (out / "tables/01_a_01.csv").read_text() == ',"γ_1, %"\n[a],1.5\nb&c,2.0\n'
    latex = (out / "tables/01_a_01.tex").read_text()
    assert r"$\gamma$\_1, \%" in latex and r"b\&c & 2.00" in latex and "\n{}[a]" in latex
    assert [path.read_bytes()[:4] for path in (out / "figures").iterdir()] == [b"%PDF"]
    assert "vlnlib.files" not in (out / "01_a.ipynb").read_text()
    links = {
        page.name: re.findall(r'<a href="(?!http|#)([^"]+)"', page.read_text())
        for page in (out / "html").iterdir()
    }
    assert set(links["01_a.html"]) == {"index.html", "02_b.html", "results.html#method"}
    assert {"01_a.html", "glossary.html", "../figures/01_a_01.pdf"} < set(links["index.html"])
    for link in {link for own in links.values() for link in own}:
        page, _, anchor = link.partition("#")
        assert (out / "html" / page).exists()
        assert not anchor or f'id="{anchor}"' in (out / "html" / page).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "sedes", "[1]"], "unknown parameter 'sedes'"),
        (["-p", "seed", "1.5"], "seed must be of type int"),
        (["-p", "seed", "true"], "seed must be of type int"),
        (["-p", "experiments", "[3]"], "experiments must be of type list"),
        (["-p", "experiments", "['ark']"], "no experiment 'ark'"),
        (["-p", "seeds", "['a']"], "seed = 'a'"),
        (["-p", "changes", '{"updates": 0}'], "updates = 0"),
        (["-p", "changes", '{"seeds": [0]}'], "no setting 'seeds'"),
        (["-p", "device", "tpu"], "device = 'tpu'"),
        (["--only", "99"], "no notebook 99"),
        (["--jobs", "0"], "jobs = 0"),
        (["--out", str(ROOT / "notebooks")], "would overwrite"),
        (["--publish"], "--publish needs"),
    ],
)
def test_a_bad_argument_is_refused_before_any_kernel(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(Notebook, "execute", None)
    assert main(["run", "--out", str(tmp_path), *arguments]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os; os._exit(1)", "Kernel died"),
    ],
)
def test_a_failing_cell_is_named(book, capsys, source, cause):
    assert main(book("a = 1", source, "b = 2")) == 1
    assert f"01_a.ipynb failed in cell 3 ({source}): {cause}" in capsys.readouterr().err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_kernel(book, tmp_path, how):
    arguments = book("open('started', 'w').close()\nimport time; time.sleep(600)")
    with python(ROOT / "run_all.py", *arguments[1:], cwd=tmp_path) as process:
        wait_for((tmp_path / "out/started").exists)
        kernels = process.children(recursive=True)
        os.killpg(process.pid, how)
        output = process.communicate(timeout=120)[0]
    assert process.returncode == 130, output
    assert kernels and not alive(kernels)
