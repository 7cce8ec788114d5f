"""What a student meets who interrupts a lesson, changes its parameters or does its exercises."""

import ast
import inspect
import re

import pytest
from jupyter_client.manager import run_kernel

from tests.helpers import ROOT
from vlnlib import study, viz
from vlnlib.analysis import ngrams
from vlnlib.errors import VLNError
from vlnlib.publish.notebooks import Notebook, find_notebooks, load

LESSONS = {path.name[:2]: path for path in find_notebooks(ROOT / "notebooks")}
TRAIN = 'study.get_runs(study.plan(["press-lstm-tf"], observations="exits", updates=10));'
INTERRUPT_ONCE = """
import signal
from tqdm import tqdm
from vlnlib import study

def update(bar, usual=tqdm.update):
    usual(bar)
    if bar.n == 4:
        tqdm.update = usual
        signal.raise_signal(signal.SIGINT)

tqdm.update = update
"""


def prose(number):
    return "\n".join(x.source for x in load(LESSONS[number]).cells if x.cell_type == "markdown")


def test_an_interrupted_cell_says_one_line_and_its_rerun_resumes_and_leaves_no_red_box():
    def outputs(code):
        messages = []
        kernel.execute_interactive(code, output_hook=messages.append, timeout=600)
        return [x["content"] for x in messages if x["msg_type"] in ("stream", "error")]

    with run_kernel() as kernel:
        outputs(INTERRUPT_ONCE)
        *before, error = outputs(TRAIN)
        after = outputs(TRAIN)
    (line,) = error["traceback"]
    assert error["ename"] == "KeyboardInterrupt" and "Run this cell again" in line
    assert {output["name"] for output in before + after} == {"stdout"}
    printed = "".join(output["text"] for output in after)
    assert "resumes after update 4 of 10" in printed and "| 4/10" in printed


def test_an_experiment_with_no_record_does_not_turn_the_recorded_ones_into_toys():
    listed = Notebook.read(LESSONS["06"]).parameters["experiments"]
    more = [*listed, "press-bert[updates=7]"]
    with pytest.raises(VLNError, match=r"lack press-bert\[updates=7\]\. "):
        study.plan_to_show(more, "quick", [], {}, recorded=True)
    for names, profile, recorded, shown in [
        (listed, "quick", True, "study"),
        (more, "study", True, "study"),
        (more, "quick", False, "quick"),
        (more[-1:], "quick", True, "quick"),
    ]:
        plan = study.plan_to_show(names, profile, [], {}, recorded)
        assert {job.profile for job in plan} == {shown}


def test_each_call_in_the_exercises_fits_its_function():
    modules, checked = {"study": study, "viz": viz, "ngrams": ngrams}, []
    for number in LESSONS:
        exercises = prose(number).partition("## Exercises")[2]
        for found in re.finditer(r"(?:`|<code>)((?:study|viz|ngrams)\.\w+\([^`<]+)", exercises):
            tree = ast.parse(found[1], mode="eval")
            for call in (x for x in ast.walk(tree) if isinstance(x, ast.Call)):
                module, _, name = ast.unparse(call.func).partition(".")
                if module in modules and name.isidentifier():
                    signature = inspect.signature(getattr(modules[module], name))
                    signature.bind(*call.args, **{x.arg: x.value for x in call.keywords})
                    checked.append((number, name))
    assert ("11", "score_table") in checked


def test_the_prose_speaks_only_of_the_environments_methods_that_its_code_calls():
    for number, path in LESSONS.items():
        code = "\n".join(Notebook.read(path).code)
        assert [x for x in re.findall(r"`(env\.\w+)", prose(number)) if x not in code] == []


def test_exercise_4_of_notebook_12_agrees_with_its_table():
    runs = study.get_runs(study.plan_to_show(["touchdown-arc"], "quick", [], {}, recorded=True))
    (cell,) = viz.score_table(runs, "test", ["TC"]).TC
    mean, low, high = map(float, re.findall(r"[\d.]+", cell))
    independent = 1.96 * (mean * (100 - mean) / 800) ** 0.5
    assert (high - low) / 2 > independent
    assert f"a TC of {mean:.1f} on 800" in prose("12")
    assert f"is {independent:.1f} points each way" in prose("12")
    assert "the table's interval is wider" in prose("12")
