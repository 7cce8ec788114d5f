"""Modules that have moved. Importing one from its old place gives the same module."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "vlnlib.study.batch": "vlnlib.publish.batch",
    "vlnlib.study.book": "vlnlib.publish.book",
    "vlnlib.study.cases": "vlnlib.analysis.cases",
    "vlnlib.study.claims": "vlnlib.analysis.claims",
    "vlnlib.study.detours": "vlnlib.analysis.detours",
    "vlnlib.study.freshness": "vlnlib.publish.freshness",
    "vlnlib.study.ngrams": "vlnlib.analysis.ngrams",
    "vlnlib.study.notebooks": "vlnlib.publish.notebooks",
    "vlnlib.study.papers": "vlnlib.analysis.papers",
    "vlnlib.study.records": "vlnlib.records",
    "vlnlib.study.runner": "vlnlib.publish.runner",
    "vlnlib.study.statistics": "vlnlib.analysis.statistics",
    "vlnlib.study.stopping": "vlnlib.analysis.stopping",
    "vlnlib.study.transfer": "vlnlib.analysis.transfer",
}


class OldPlaces(MetaPathFinder, Loader):
    """Python asks this finder about any module for which it has found no file."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
