"""The named experiments, their recorded runs, and the statistics that compare them."""

from vlnlib.analysis.breakdown import break_down
from vlnlib.analysis.statistics import compare, compare_all, pick, summarise
from vlnlib.records import Run
from vlnlib.registry import load_plugs
from vlnlib.study.experiments import plan, profile_datasets
from vlnlib.study.jobs import get_runs
from vlnlib.study.outside import import_runs
from vlnlib.study.probes import cut, wrong_exit
from vlnlib.study.stores import plan_to_show, recorded_runs
from vlnlib.study.weights import evaluate_run, load_navigator
from vlnlib.training.declarations import label

__all__ = [
    "Run", "break_down", "compare", "compare_all", "cut", "evaluate_run", "get_runs", "import_runs",
    "label", "load_navigator", "pick", "plan", "plan_to_show", "profile_datasets", "recorded_runs",
    "summarise", "wrong_exit",
]  # fmt: skip

load_plugs()  # here, so that the notebooks that `run --plug` executes have them too
