"""Tables of things that are declared once and then looked up by name.

Agents, heads, observation sources, data sets and experiments each have such a table. The study's
own entries and a user's are added by the same functions, which `vlnlib.plug` exports.
"""

import os
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Generic, TypeVar

from vlnlib.errors import VLNError
from vlnlib.files import user_path

T = TypeVar("T")
PLUGS = "VLN_PLUG"  # the variable that lists users' files of declarations, as PATH lists folders
REGISTRIES: dict[str, "Registry[Any]"] = {}


class Registry(Generic[T]):
    """`kind` says what the entries are. The module `home` declares the study's own."""

    def __init__(self, kind: str, home: str) -> None:
        self.kind, self.home = kind, home
        self.entries: dict[str, T] = {}
        self.ours: set[str] = set()
        REGISTRIES[kind] = self

    def add(self, name: str, entry: T) -> None:
        """A user's name can be declared again, as when a notebook's cell is run twice."""
        check_name(self.kind, name)
        if name in self and name in self.ours:
            raise VLNError(f"the {self.kind} {name!r} is one of the study's; choose another name")
        self.entries[name] = entry

    def __iter__(self) -> Iterator[str]:
        import_module(self.home)
        return iter(self.entries)

    def __contains__(self, name: object) -> bool:
        import_module(self.home)
        return isinstance(name, str) and name in self.entries

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise VLNError(f"there is no {self.kind} {name!r}; choose from {', '.join(self)}")
        return self.entries[name]


def check_name(kind: str, name: object) -> None:
    """Names end up in the names of folders, and in commands."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise VLNError(
            f"{name!r} can't be the name of this {kind}: use up to 80 letters, digits and . + - _"
        )


def seal(home: str) -> None:
    """Mark all that `home` has declared as the study's own, so that nothing can replace it."""
    for registry in REGISTRIES.values():
        if registry.home == home:
            registry.ours = set(registry.entries)


def users_entries() -> dict[tuple[str, str], Any]:
    """What users have declared in this process, by kind and name."""
    return {
        (kind, name): registry[name]
        for kind, registry in REGISTRIES.items()
        for name in registry
        if name not in registry.ours
    }


def load_plugs() -> None:
    """Import each Python file that VLN_PLUG lists, once, so that its declarations take effect."""
    for path in (user_path(x).resolve() for x in os.environ.get(PLUGS, "").split(os.pathsep) if x):
        if other := sys.modules.get(path.stem):
            if Path(getattr(other, "__file__", None) or "").resolve() == path:
                continue
            raise VLNError(f"{path} has the name of another Python module; rename the file")
        spec = spec_from_file_location(path.stem, path)
        if not (path.is_file() and spec and spec.loader):
            raise VLNError(f"{path} is not a Python file")
        sys.path.append(str(path.parent))  # the file may import its neighbours
        sys.modules[path.stem] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[path.stem])
        except BaseException:
            del sys.modules[path.stem]
            raise
