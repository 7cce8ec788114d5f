"""The library as Python imported it, so that a later patch, such as a notebook's, can be seen."""

from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

# The parts of the library that have no say in a run's scores. All the others are watched.
UNWATCHED = {
    *("analysis", "assignments", "cli", "docs", "gym", "publish", "scoring", "study", "viz"),
    *("__main__", "errors", "files", "outputs", "progress", "registry"),
    *("definitions", "edits", "fingerprint", "loaded", "notebooks"),
}
ALSO_WATCHED = {"vlnlib.study.evaluation", "vlnlib.study.folds", "vlnlib.study.probes"}

SOURCES: dict[str, str] = {}  # each watched module's text, as it was at its import
RELOADED: set[str] = set()  # the modules that were imported a second time
_STATES: dict[ModuleType, dict[str, Any]] = {}
_last_found: list[Any] = [[]]


def is_watched(module: str) -> bool:
    package, *parts = module.split(".")
    if package != "vlnlib" or not parts:
        return False
    return parts[0] not in UNWATCHED or module in ALSO_WATCHED


class Watcher(MetaPathFinder):
    """Finds a watched module as Python would, and has it loaded by a `_NotingLoader`."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if is_watched(name) else None
        if spec and spec.origin:
            spec.loader = _NotingLoader(name, spec.origin)
        return spec


class _NotingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        source = self.get_source(self.name) or ""
        super().exec_module(module)
        if self.name in SOURCES:
            RELOADED.add(self.name)
        else:
            SOURCES[self.name] = source
            _STATES[module] = {name: _unpatched(name, x) for name, x in _members(module).items()}


def _unpatched(name: str, value: Any) -> Any:
    """The state of a new module's member, or that of the original if it has imported a patch."""
    for other, states in _STATES.items() if "." not in name else ():
        if name in states and vars(other).get(name) is value and states[name] != _state(value):
            return states[name]
    return _state(value)


def patches() -> dict[tuple[str, str], Any]:
    """What is no longer as it was imported, by module and by a name such as "L2Stop.loss".

    If that has changed since the last call, the library's in-memory caches are emptied.
    """
    found = {}
    for module, before in list(_STATES.items()):
        now = _members(module)
        for name in before.keys() - now.keys():
            found[module.__name__, name] = "deleted"
        for name, value in now.items():
            if _state(value) != before.get(name) and (name in before or not _inherited(now, name)):
                found[module.__name__, name] = value
    if _last_found != [_state(found)]:
        _last_found[:] = [_state(found)]
        _clear_caches()
    return found


def _clear_caches() -> None:
    for module in list(_STATES):
        for member in _members(module).values():
            bound = isinstance(member, staticmethod | classmethod)
            function: Any = member.__func__ if bound else member
            if hasattr(type(function), "cache_clear"):
                function.cache_clear()


def _members(module: ModuleType) -> dict[str, Any]:
    """A module's names and those in its classes, without submodules and Python's bookkeeping."""
    found = {k: x for k, x in vars(module).items() if k[:2] != "__" and type(x) is not ModuleType}
    for name, value in list(found.items()):
        if isinstance(value, type) and value.__module__ == module.__name__:
            for attribute, member in vars(value).items():
                if type(member) is FunctionType and not attribute.startswith("__annotate"):
                    # PyTorch itself wraps an optimiser's `step`, when the first one is made.
                    wrapped = member.__globals__.get("__name__") == "torch.optim.optimizer"
                    found[f"{name}.{attribute}"] = member.__wrapped__ if wrapped else member  # type: ignore[attr-defined]
                elif attribute[:2] != "__":
                    found[f"{name}.{attribute}"] = member
    return found


def _inherited(members: dict[str, Any], name: str) -> bool:
    """Undoing the patch of an inherited method by assignment leaves that method in the class."""
    owner, _, attribute = name.partition(".")
    parent = super(members[owner], members[owner]) if attribute else None
    return hasattr(parent, attribute) and getattr(parent, attribute) is members[name]


def _state(value: Any) -> Any:
    """Something that stays equal until `value` is replaced, or is changed in place."""
    if type(value) is FunctionType:
        return value, value.__code__, value.__defaults__, value.__kwdefaults__
    if callable(value):
        return id(value), value  # holding it keeps its id from being used again
    if isinstance(value, (str, int, float)):
        return repr(value)
    if isinstance(value, (list, tuple)):
        return [_state(item) for item in value]
    if isinstance(value, dict):
        return [*value, *map(_state, value.values())]
    if isinstance(value, set):
        return frozenset(value)
    if hasattr(value, "tolist"):  # an array or a tensor
        return repr(value.tolist())
    return id(value), value
