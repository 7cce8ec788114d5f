"""Small facts about the real data and the published runs, kept so that findings need no download.

Naming a failure takes the episode's route, and counting new words takes its instruction. Neither
may be passed on, but the results may. `run_all.py --publish` writes them to results/facts.json.xz.
"""

import json
import lzma
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

from vlnlib.datasets import Dataset, load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.files import digest, shipped
from vlnlib.records import Run

Fact = TypeVar("Fact")
FILE = "facts.json.xz"


def remembered(function: Callable[..., Fact]) -> Callable[..., Fact]:
    """Look a call's result up among the stored facts, and compute it only if it is not there.

    The function takes a run or a data set first, and gives something that JSON can hold. A data
    set may be given by its name, and is then loaded only if it has to be.
    """

    @wraps(function)
    def look_up(subject: Run | Dataset | str, *arguments: Any, **named: Any) -> Any:
        fact = None if named or isinstance(subject, Dataset) else key(function, subject, *arguments)
        if fact in stored():
            return stored()[fact]
        loaded = load_dataset(subject) if isinstance(subject, str) else subject
        return function(loaded, *arguments, **named)

    return look_up


def key(function: Callable[..., Any], subject: Run | str, *arguments: Any) -> str:
    """It covers the data and a run's paths, so a fact is never taken for another's."""
    if isinstance(subject, Run):
        content = [subject.record.get("episodes_sha256"), subject.record.get("inputs")]
    else:
        content = [DATASETS[subject].checksum()]
    return f"{function.__name__} {digest([content, list(map(str, arguments))])[:16]}"


@cache
def stored() -> dict[str | None, Any]:
    path = shipped("results") / FILE
    return dict(json.loads(lzma.decompress(path.read_bytes()))) if path.exists() else {}
