import os
import re
import shlex
import signal
import sys

import nbformat
import pytest

from tests.helpers import ROOT, TINY, alive, python, wait_for
from tests.publish.conftest import PARAMETERS, states, text_of
from vlnlib.cli import main
from vlnlib.publish import runner
from vlnlib.publish.checkout import tidy
from vlnlib.publish.forks import FEWEST_NOTEBOOKS
from vlnlib.training.loop import Trainer


def test_parameters_arrive_typed_on_this_interpreter_and_sources_stay(book, tmp_path, capsys):
    arguments = book("import sys; print(sys.executable, profile, [loud, rate, sizes, name])")
    source = tmp_path / "src/01_a.ipynb"
    before = source.read_bytes()
    typed = ["-p", "loud", "false", "-p", "rate", "2", "-p", "sizes", "(3, 4)", "-p", "name", "07"]
    assert main([*arguments, "--only", "1", "--profile", "study", *typed]) == 0
    assert source.read_bytes() == before
    assert str(tmp_path / "out") in capsys.readouterr().out
    executed = nbformat.read(tmp_path / "out/01_a.ipynb", 4)
    for shown in (executed.cells[0].source, (tmp_path / "out/html/01_a.html").read_text()):
        assert "under the study profile" in text_of(shown) and "sizes = [3, 4]" in text_of(shown)
    tidied = tidy(executed, nbformat.read(source, 4), {})
    assert [cell.source for cell in tidied.cells[:-1]] == [PARAMETERS]
    assert (
        tidied.cells[-1].outputs[0].text == f"{sys.executable} study [False, 2.0, [3, 4], '07']\n"
    )
    assert "papermill" not in nbformat.writes(tidied)


def test_parameters_may_be_annotated_chained_tuples_or_none(book, tmp_path):
    arguments = book(
        ("%no_such_magic", {"tags": ["raises-exception"]}),
        "print([size, rate, a, b, shape, limit, tag])",
        parameters="size: int = 3\nrate: float = 1\na = b = 0\nshape = (1,)\nlimit = tag = None",
    )
    typed = dict(size="5", rate="0.5", b="2", shape="[3, 4]", limit="7", tag="mine")
    assert main([*arguments, *(word for pair in typed.items() for word in ("-p", *pair))]) == 0
    printed = nbformat.read(tmp_path / "out/01_a.ipynb", 4).cells[-1].outputs[0].text
    assert printed == "[5, 0.5, 0, 2, (3, 4), 7, 'mine']\n"


@pytest.mark.parametrize("asked", [False, True])
def test_a_book_holds_licensed_sentences_only_if_asked(book, tmp_path, asked):
    arguments = book(
        "import os; print(show_text, bool(os.environ['VLN_SHOW_TEXT']))",
        parameters="show_text = True",
    )
    assert main([*arguments, "-p", "show_text", "true"] if asked else arguments) == 0
    printed = nbformat.read(tmp_path / "out/01_a.ipynb", 4).cells[-1].outputs[0].text
    assert printed == f"{asked} {asked}\n"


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
        (["-p", "changes", '{"seeds": [0]}'], "parameters of their own"),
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
    monkeypatch.setattr(runner, "execute", None)
    assert main(["run", "--out", str(tmp_path), *arguments]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os; os._exit(1)", "Kernel died"),
        ("raise KeyError('long ' * 999)", "KeyError: 'long long"),
        ("from vlnlib.errors import VLNError; raise VLNError('add arc')", "add arc"),
        ("%no_such_magic", "UsageError: Line magic function `%no_such_magic` not found."),
        ("%%capture\n1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_failing_cell_is_named(book, capsys, source, cause):
    assert main(book("a = 1", source, "b = 2")) == 1
    error = capsys.readouterr().err
    assert f"01_a.ipynb failed in cell 3 ({source.splitlines()[0]}): {cause}" in error
    assert len(error.splitlines()) == 2 and len(error) < 600


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seeds = 3", "seeds must be of type list, like [0, 1]; got 3"),
        ("seeds = 0", "seeds must be of type list"),
        ("seeds = [[0]]", "seed = [0]"),
        ("experiments = 'arc'", "experiments must be of type list"),
        ("experiments = []", "experiments must not be empty"),
        ("changes = ['updates']", "changes must be of type dict"),
        ("profile = 1", "profile must be of type str"),
        ("seeds = range(3)", "unlike `seeds = range(3)`"),
        ("seeds = [0", "line 3: '[' was never closed"),
    ],
)
def test_a_bad_parameters_cell_is_named_in_a_line(book, capsys, line, message):
    assert main(book(parameters=f"profile = 'quick'\nexperiments = ['arc']\n{line}")) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert "01_a.ipynb" in error and message in error


def test_a_copy_of_a_shipped_notebook_needs_that_notebooks_types(tmp_path, capsys):
    notebook = nbformat.read(ROOT / "notebooks/02_metrics.ipynb", 4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source += "\nseed = 'one'"
    nbformat.write(notebook, tmp_path / "02_metrics.ipynb")
    assert main(["run", "--notebooks", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    assert "seed must be of type int" in capsys.readouterr().err


def test_odd_folders_and_blank_notebooks_do_not_get_in_the_way(book, tmp_path, capsys):
    book("print(1 + 1)", name="01 [a]")
    source, out = (tmp_path / "src").rename(tmp_path / "{draft}"), tmp_path / "it's {my} out"
    nbformat.write(nbformat.v4.new_notebook(), source / "Untitled.ipynb")
    (source / "Untitled1.ipynb").touch()
    assert main(["run", "--notebooks", str(source), "--out", str(out)]) == 0
    assert nbformat.read(out / "01 [a].ipynb", 4).cells[-1].outputs[0].text == "2\n"
    assert 'href="01%20%5Ba%5D.html"' in (out / "html/index.html").read_text()
    said = capsys.readouterr().out
    assert f"Left out: {source / 'Untitled.ipynb'}" in said
    hint = re.findall("executed notebooks: (.+)", said)[0]
    assert shlex.split(hint) == [sys.executable, "-m", "jupyter", "lab", str(out)]


def test_the_rest_run_after_a_failure_and_each_is_reported(book, tmp_path, capsys):
    book("assert profile == 'quick'")
    book(name="02_b")
    arguments = book(name="03_c")
    assert main(arguments) == 0
    book(name="04_d")
    capsys.readouterr()
    assert main([*arguments, "--profile", "study", "--only", "1", "2", "--jobs", "1"]) == 1
    pages = {path.stem: text_of(path.read_text()) for path in tmp_path.glob("out/html/*.html")}
    expected = {"01_a": "failed", "02_b": "ran", "03_c": "old", "04_d": "not run"}
    assert states(capsys.readouterr().out) == states(pages["index"]) == expected
    assert "did not finish" in pages["01_a"] and "did not finish" not in pages["02_b"]
    assert "the study profile" in pages["02_b"] and "the quick profile" in pages["03_c"]
    named = {name: re.search(r"Executed under: (\w+)", text)[1] for name, text in pages.items()}
    assert named == dict.fromkeys(pages, "study") | {"03_c": "quick"}


def test_a_run_that_cannot_be_had_blocks_only_its_notebooks(book, tmp_path, monkeypatch, capsys):
    def needing(*names):
        return f"profile = 'quick'\nexperiments = {list(names)}\nchanges = {TINY}"

    def update(trainer, usual=Trainer.update):
        if trainer.config.agent == "ga":
            raise RuntimeError("no such model")
        updates.append(trainer.config.agent)
        return usual(trainer)

    arguments, updates = [*book(), "--jobs", "1", "--retrain"], []
    assert main(arguments) == 0
    book(parameters=needing("arc", "ga"))
    book(parameters=needing("arc", "rconcat"), name="02_b")
    monkeypatch.setattr(Trainer, "update", update)
    monkeypatch.setenv("VLN_QUIET", "1")
    capsys.readouterr()
    assert main(arguments) == 1
    said = capsys.readouterr()
    assert states(said.out) == {"01_a": "blocked", "02_b": "ran"}
    assert re.fullmatch("error: 01_a.ipynb could not get .*no such model\n", said.err)
    assert updates == ["arc"] * 10 + ["rconcat"] * 10
    assert "This page is old" in (tmp_path / "out/html/01_a.html").read_text()


@pytest.mark.parametrize(("how", "count"), [(signal.SIGTERM, 3), (signal.SIGINT, FEWEST_NOTEBOOKS)])
def test_notebooks_run_side_by_side_and_an_interrupt_leaves_no_kernel(book, tmp_path, how, count):
    for name in ("01_a", "02_b", "03_c", "04_d")[:count]:
        start = f"import os; open('{name} ' + os.environ['OMP_NUM_THREADS'], 'w').close()"
        arguments = book(start, "import time; time.sleep(600)", name=name)
    environment = os.environ | {"OMP_NUM_THREADS": "8"}
    with python(ROOT / "run_all.py", *arguments[1:], "--jobs", 2, env=environment) as process:
        wait_for(lambda: len(list(tmp_path.glob("out/0* *"))) == 2)
        kernels = process.children(recursive=True)
        os.killpg(process.pid, how)
        output = process.communicate(timeout=120)[0]
    assert process.returncode == 130 and "Traceback" not in output, output
    assert sorted(path.name for path in tmp_path.glob("out/0*")) == ["01_a 1", "02_b 1"]
    assert len(kernels) >= 2 and not alive(kernels)


def test_copied_kernels_share_nothing_and_one_that_dies_fails_alone(book, tmp_path, capsys):
    mark = "import os, torch; assert not hasattr(torch, 'mark'); torch.mark = 1"
    draw = "import matplotlib.pyplot as plt; plt.plot([1, 2]); print(os.getcwd())"
    book("import os; os._exit(1)", name="01_a")
    for name in ("02_b", "03_c", "04_d"):
        arguments = book(mark, draw, name=name)
    assert main(arguments) == 1
    assert states(capsys.readouterr().out) == {"01_a": "failed"} | dict.fromkeys(
        ("02_b", "03_c", "04_d"), "ran"
    )
    printed, picture = nbformat.read(tmp_path / "out/04_d.ipynb", 4).cells[-1].outputs
    assert printed.text.strip() == str(tmp_path / "out") and "image/png" in picture.data
