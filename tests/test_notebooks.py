import ast
import inspect
import json
import os
import re
import textwrap
from dataclasses import replace

import nbformat
import pytest

from tests.helpers import ROOT, python
from vlnlib.datasets import load_dataset
from vlnlib.publish.checkout import changed_since_saved, stamp
from vlnlib.publish.exhibits import exhibits_of
from vlnlib.publish.notebooks import Notebook
from vlnlib.publish.runner import jobs_of
from vlnlib.study import get_runs, plan, recorded_runs
from vlnlib.study.stores import find
from vlnlib.training.declarations import EXPERIMENTS

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
REFRESH = "stale: python run_all.py --profile study --publish --only"


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def words(path):
    """All the text that a reader of an executed notebook sees, but for its code."""
    prose = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]
    return " ".join(prose + [o.get("data", {}).get("text/markdown", "") for o in outputs(path)])


def run_all(folder, *arguments):
    with python(ROOT / "run_all.py", *arguments, cwd=folder) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    return output


def test_a_first_run_needs_no_data_shows_the_recorded_findings_and_its_toys_learn(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "no data"))
    assert "4 runs to do" in run_all(tmp_path)
    copies = [tmp_path / "out/quick" / path.name for path in NOTEBOOKS]
    for path, copy in zip(NOTEBOOKS, copies, strict=True):
        assert any("image/png" in output.get("data", {}) for output in outputs(copy))
        assert not [output for output in outputs(copy) if output.get("name") == "stderr"]
        if path.stem.startswith("08"):  # toys stand in for the cases, and captions keep their place
            captions = {x.name: x.caption for x in exhibits_of(nbformat.read(copy, 4))}
            assert all(captions.values()) and {"arc-stops-late", "room-outcomes"} <= set(captions)
        if path.stem[:2] in ("12", "14", "15"):
            assert "<code>study</code> runs on" in words(copy)
        if "recorded" in Notebook.read(path).parameters:
            assert "<code>study</code> runs on" in words(copy)
            verdicts = [re.findall(r"\| [^|]*\] \| \*\*\w+", words(x)) for x in (path, copy)]
            assert verdicts[0] == verdicts[1]
            assert verdicts[0] or path.stem[:2] in ("07", "08")  # 7 has its verdicts in figures
    printed = " ".join(o.get("text", "") for x in copies for o in outputs(x))
    learned = re.findall(r"completes (\d+)% of the episodes|SR is (\d+), SPL", printed)
    assert len(learned) == 4 and all(int(a or b) > 50 for a, b in learned)
    get_runs(plan(["street-random", "room-random"]))
    unseen = {run.experiment: run.episodes(run.config.splits[1]) for run in recorded_runs("quick")}
    assert unseen["arc-l2stop"].TC.mean() > unseen["street-random"].TC.mean() + 20
    assert unseen["press-bert"].SPL.mean() > unseen["room-random"].SPL.mean() + 30


def test_every_quick_run_can_still_be_had_and_gets_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "no data"))
    for path in NOTEBOOKS[3:10]:
        asked = Notebook.read(path).parameters
        names = {name.partition("[")[0] for name in asked["experiments"]}
        everything = {job.name for job in jobs_of(asked | {"recorded": False})}
        assert everything == {x for x in names if not EXPERIMENTS[x].profile}
    small = json.dumps({"updates": 2, "hidden": 8, "text_hidden": 4})
    # One for each task. The toys of all seven take minutes, so those are trained only on request.
    chosen = NOTEBOOKS[3:10] if os.environ.get("ALL_TOYS") else [NOTEBOOKS[3], NOTEBOOKS[5]]
    run_all(
        tmp_path,
        "--only",
        *(path.stem for path in chosen),
        "-p",
        "changes",
        small,
        "-p",
        "toy_updates",
        "2",
    )
    for path in chosen:
        copy = tmp_path / "out/quick" / path.name
        assert any("image/png" in output.get("data", {}) for output in outputs(copy))
        assert "<code>quick</code> runs on generated" in words(copy) and "get no verdict" in words(
            copy
        )
        assert not re.search(r"\*\*(holds|reversed|inconclusive)\*\*", words(copy))


@pytest.mark.parametrize("asked", [{}, {"seeds": [7]}, {"profile": "paper"}])
def test_the_notebooks_without_a_toy_version_train_only_under_study(asked):
    for index, name in {11: "touchdown-arc", 13: "press-lstm-tf", 14: "envdrop"}.items():
        path = NOTEBOOKS[index]
        parameters = Notebook.read(path).parameters | asked
        assert jobs_of(parameters) == []
        assert name in {job.name for job in jobs_of(parameters | {"profile": "study"})}


def test_under_study_only_the_cells_that_draw_real_data_need_it(tmp_path, monkeypatch):
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "no data"))
    run_all(tmp_path, "--profile", "study", "--only", "01", "04", "-p", "toy_updates", "2")
    for path in (tmp_path / "out/study").glob("*.ipynb"):
        assert "vlnlib data fetch" in words(path)
        assert any("image/png" in output.get("data", {}) for output in outputs(path))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_has_clean_outputs_and_opens_in_quick(path):
    assert Notebook.read(path).parameters["profile"] == "quick"
    assert path.stat().st_size < 2e6
    assert any("image/png" in output.get("data", {}) for output in outputs(path))
    assert not [o for o in outputs(path) if o.output_type == "error" or o.get("name") == "stderr"]
    for link in re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8")):
        assert "." not in link or (path.parent / link).exists()


@pytest.mark.real_data
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_saved_outputs_come_from_the_notebooks_code_and_the_shipped_runs(path):
    jobs = jobs_of(Notebook.read(path).parameters | {"profile": "study"})
    runs = {str(job): find(job) for job in jobs if job.profile == "study"}
    assert [job for job, run in runs.items() if not run] == []
    assert changed_since_saved(path, list(runs.values())) == [], f"{REFRESH} {path.stem[:2]}"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_library_code_that_a_notebook_shows_is_current(path):
    names, listed = {}, 0
    for cell in (cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"):
        expected = []
        for node in ast.walk(ast.parse(cell.source.replace("%pip", "#"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                exec(ast.unparse(node), names)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("show_source"):
                things = [eval(ast.unparse(argument), names) for argument in node.args]
                expected.append("\n".join(textwrap.dedent(inspect.getsource(x)) for x in things))
        shown = [output.get("data", {}).get("text/markdown", "") for output in cell.outputs]
        listings = [text[10:-3] for text in shown if text.startswith("```python\n")]
        assert listings == expected, f"{REFRESH} {path.stem[:2]}"
        listed += len(listings)
    assert listed


def test_a_changed_cell_or_run_makes_a_notebook_stale(tmp_path):
    path, runs = tmp_path / "copy.ipynb", recorded_runs()[:2]
    notebook = nbformat.read(NOTEBOOKS[0], 4)
    notebook.metadata["vlnlib"] = stamp(NOTEBOOKS[0], runs)
    notebook.cells[0].source += " More prose."
    nbformat.write(notebook, path)
    assert changed_since_saved(path, runs) == []
    retrained = replace(runs[0], record=runs[0].record | {"episodes_sha256": "other"})
    assert changed_since_saved(path, [retrained, runs[1]]) == ["runs"]
    notebook.cells[1].source += "\nmore = 1"
    nbformat.write(notebook, path)
    assert changed_since_saved(path, runs) == ["code"]


@pytest.mark.real_data
def test_no_saved_notebook_holds_a_sentence_of_the_data_sets():
    def phrases(text):
        words = re.findall("[a-z]+", text.lower())
        return {tuple(words[i : i + 10]) for i in range(len(words) - 9)}

    saved = [o.get("text", "") for path in NOTEBOOKS for o in outputs(path)]
    saved += [
        re.sub("<[^>]+>", " ", text)
        for path in NOTEBOOKS
        for output in outputs(path)
        for kind, text in output.get("data", {}).items()
        if kind.startswith("text/")
    ]
    ours = phrases(" ".join(saved))
    for name, splits in {"r2r": ["val_unseen"], "map2seq-small": ["dev", "test"]}.items():
        episodes = [e for split in splits for e in load_dataset(name).episodes(split)]
        assert [e.id for e in episodes if phrases(e.instruction) & ours] == []
