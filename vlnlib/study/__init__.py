"""The named experiments, their recorded runs, and the statistics that compare them."""

from vlnlib.analysis.statistics import compare, compare_all, pick, summarise
from vlnlib.records import Run
from vlnlib.study.experiments import label, plan, profile_datasets
from vlnlib.study.jobs import get_runs
from vlnlib.study.runs import load_navigator, recorded_runs

__all__ = [
    "Run",
    "compare",
    "compare_all",
    "get_runs",
    "label",
    "load_navigator",
    "pick",
    "plan",
    "profile_datasets",
    "recorded_runs",
    "summarise",
]
