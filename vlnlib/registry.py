"""Tables of things that are declared once and then looked up by name.

Agents, heads, observations, speakers, data sets and experiments each have such a table. The
study's own entries and a user's are added by the same functions, which `vlnlib.plug` exports.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Generic, TypeVar

from vlnlib.errors import VLNError
from vlnlib.files import user_path

T = TypeVar("T")
PLUGS = "VLN_PLUG"  # the variable that lists users' files of declarations, as PATH lists folders
# The packages that declare the study's own entries. They are imported in this order, and only
# until a name is found, so the papers' experiments load none of the extras.
HOMES = (
    "vlnlib.datasets",
    "vlnlib.recipes",
    "vlnlib.extras.templates",
    "vlnlib.extras.rivals",
    "vlnlib.extras.scout",
    "vlnlib.vision",
    "vlnlib.scenes",
)
REGISTRIES: dict[str, "Registry[Any]"] = {}
_declaring = ContextVar("the home that is being imported", default="")


@contextmanager
def built_in(home: str) -> Iterator[None]:
    """What is declared inside this block is the study's own, and no user can replace it."""
    token = _declaring.set(home)
    try:
        yield
    finally:
        _declaring.reset(token)


class Registry(Generic[T]):
    """`kind` says in words what the entries are."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.entries: dict[str, T] = {}
        self.homes: dict[str, str] = {}  # for each of the study's own entries, one of HOMES
        REGISTRIES[kind] = self

    def add(self, name: str, entry: T) -> None:
        """A user's name can be declared again, as when a notebook's cell is run twice."""
        check_name(self.kind, name)
        if _declaring.get():
            self.homes[name] = _declaring.get()
        elif self.is_built_in(name):
            raise VLNError(f"the {self.kind} {name!r} is one of the study's; choose another name")
        self.entries[name] = entry

    def is_built_in(self, name: str) -> bool:
        return name in self and name in self.homes

    def __iter__(self) -> Iterator[str]:
        """The study's own names in the order of HOMES, and then the user's."""
        for home in HOMES:
            import_module(home)
        order = [*HOMES, None]
        return iter(sorted(self.entries, key=lambda name: order.index(self.homes.get(name))))

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        for home in HOMES:
            if name not in self.entries:
                import_module(home)
        return name in self.entries

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise unknown(self.kind, name, list(self))
        return self.entries[name]


def unknown(kind: str, name: object, choices: list[str]) -> VLNError:
    """The error for a wrong name. It lists a few choices in full, and of many only the nearest."""
    if len(choices) <= 12:
        return VLNError(f"there is no {kind} {name!r}; choose from {', '.join(choices)}")
    nearest = get_close_matches(str(name).lower(), choices, n=3, cutoff=0)
    return VLNError(f"there is no {kind} {name!r}; the nearest are {', '.join(nearest)}")


def check_name(kind: str, name: object) -> None:
    """Names end up in the names of folders, and in commands."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise VLNError(
            f"{name!r} can't be the name of this {kind}: use up to 80 letters, digits and . + - _"
        )


def users_entries() -> dict[tuple[str, str], Any]:
    """What users have declared in this process, by kind and name."""
    return {
        (kind, name): entry
        for kind, registry in REGISTRIES.items()
        for name, entry in registry.entries.items()
        if name not in registry.homes
    }


def load_plugs() -> None:
    """Import each Python file that VLN_PLUG lists, once, so that its declarations take effect."""
    for path in (user_path(x).resolve() for x in os.environ.get(PLUGS, "").split(os.pathsep) if x):
        other = sys.modules.get(path.stem)
        if other:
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
