"""The named experiments, their recorded runs, and the statistics that compare them."""

from vlnlib.study.experiments import plan
from vlnlib.study.jobs import get_runs
from vlnlib.study.records import Run, recorded_runs
from vlnlib.study.runs import load_navigator
from vlnlib.study.statistics import compare, summarise

__all__ = ["Run", "compare", "get_runs", "load_navigator", "plan", "recorded_runs", "summarise"]
