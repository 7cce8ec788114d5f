import re

import nbformat
import pytest

from tests.helpers import ROOT, python
from vlnlib.study import plan, recorded_runs
from vlnlib.study.notebooks import Notebook
from vlnlib.study.runs import find

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def test_the_quick_study_runs_from_any_folder_with_no_data_and_its_agents_learn(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "no data"))
    brief = ["04", "05", "06", "07"]  # their many agents would take most of the tests' time
    others = [path.stem for path in NOTEBOOKS if path.stem[:2] not in brief]
    for arguments in (others, [*brief, "-p", "changes", '{"updates": 4}']):
        with python(ROOT / "run_all.py", "--only", *arguments, cwd=tmp_path) as process:
            output = process.communicate()[0]
        assert process.returncode == 0, output
    for path in NOTEBOOKS:
        assert any(
            "image/png" in o.get("data", {}) for o in outputs(tmp_path / "out/quick" / path.name)
        )
    unseen = {run.experiment: run.episodes(run.config.splits[1]) for run in recorded_runs("quick")}
    assert unseen["arc-l2stop"].TC.mean() > unseen["street-random"].TC.mean() + 20
    assert unseen["press-bert"].SPL.mean() > unseen["room-random"].SPL.mean() + 30


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_has_clean_outputs_and_opens_in_quick(path):
    assert Notebook.read(path).parameters["profile"] == "quick"
    assert path.stat().st_size < 2e6
    assert any("image/png" in output.get("data", {}) for output in outputs(path))
    assert not [o for o in outputs(path) if o.output_type == "error" or o.get("name") == "stderr"]
    for link in re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8")):
        assert "." not in link or (path.parent / link).exists()


@pytest.mark.real_data
def test_every_study_run_of_the_notebooks_is_shipped():
    wanted = [
        p for path in NOTEBOOKS if "agent_profile" not in (p := Notebook.read(path).parameters)
    ]
    jobs = [job for p in wanted for job in plan(p.get("experiments", []), "study")]
    assert jobs and [str(job) for job in jobs if not find(job)] == []
