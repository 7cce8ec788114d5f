"""One side of `runs.py`: trains each seed that it reads, with the vlnlib that PYTHONPATH names."""

import json
import sys
import time
from contextlib import redirect_stdout

from vlnlib.metrics import HEADLINE
from vlnlib.study import get_runs, plan

experiment, profile = sys.argv[1:]
for seed in sys.stdin:
    with redirect_stdout(sys.stderr):
        (run,) = get_runs(plan([experiment], profile, [int(seed)]), device="cpu", retrain=True)
    answer = {
        "seconds": time.process_time(),  # of the whole process so far, with its imports
        "updates": run.record["cost"]["training_seconds"],
        "score": run.episodes(run.config.splits[1])[HEADLINE[run.config.setting]].mean(),
    }
    print(json.dumps(answer), flush=True)
