"""A hash of a user's code, so that an edited agent never reuses the runs of its earlier self.

A notebook's classes have no source file, so this reads the compiled code. It starts at one
function and follows every name that the function uses, as far as the user's own code goes.
Comments, docstrings and line numbers are no part of the hash, and neither is libraries' code.
"""

import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

from vlnlib.files import PACKAGE, digest

LIBRARIES = [PACKAGE, *(Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib"))]
PLAIN = (str, bytes, int, float, complex, range, slice, PurePath, np.generic, type(None))
BOOKKEEPING = re.compile(r"__(module|doc|annotat\w+|firstlineno|slotnames)__")  # of a class
# The keys of users' stored runs name these by the modules that they were in then.
FORMER_HOMES = {
    "attend": "attention", "Dropout": "dropout", "LSTM": "encoders", "ARC": "arc",
    "StreetAgent": "street_agent", "GA": "touchdown", "RCONCAT": "touchdown",
}  # fmt: skip


class Fingerprint:
    """`hash` identifies the code behind `functions`, and `modules` are the user's that hold it."""

    def __init__(self, *functions: Any) -> None:
        self.modules: set[ModuleType] = set()
        self._seen: dict[int, tuple[int, Any]] = {}
        # The functions' own packages are the user's code even if they are installed.
        self._packages = {_package(function) for function in functions} - {"vlnlib", "functools"}
        self.hash = digest(self._describe(functions))[:16]

    def _describe(self, thing: Any) -> Any:
        """`thing` as nested lists of text."""
        if isinstance(thing, PLAIN):
            return repr(thing)
        if isinstance(thing, set | frozenset):
            return sorted(str(self._describe(item)) for item in thing)
        if type(thing) is tuple:
            return [self._describe(item) for item in thing]
        if id(thing) in self._seen:  # which also ends any cycle
            return self._seen[id(thing)][0]
        self._seen[id(thing)] = len(self._seen), thing
        return [type(thing).__name__, *map(self._describe, self._contents(thing))]

    def _contents(self, thing: Any) -> list[Any]:
        if isinstance(thing, torch.Tensor):
            return [thing.detach().cpu().double().numpy()]
        if isinstance(thing, np.ndarray) and thing.dtype != object:
            return [thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()]
        if isinstance(thing, pd.DataFrame | pd.Series):
            return [thing.to_csv()]
        if isinstance(thing, list | tuple | np.ndarray):
            return [type(thing), *thing]
        if isinstance(thing, Mapping):
            return list(thing.items())
        if isinstance(thing, CodeType):
            # A constant counts where it is used, and a docstring is used nowhere.
            steps = [
                (step.opname, step.argval if step.opcode in dis.hasconst else step.arg)
                for step in dis.get_instructions(thing)
            ]
            return [thing.co_names, thing.co_varnames, *steps]
        if isinstance(thing, partial):
            return [thing.func, thing.args, thing.keywords]
        if isinstance(thing, MethodType):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, property):
            return [thing.fget, thing.fset]
        if isinstance(thing, ModuleType):
            return [thing.__name__]
        # A decorator, such as torch.no_grad or staticmethod, may hide the user's function.
        wrapped = getattr(thing, "__dict__", {}).get("__wrapped__", getattr(thing, "__func__", ()))
        if isinstance(thing, FunctionType | type):
            if not self._is_users(thing.__module__):
                return [_home(thing), thing.__qualname__, wrapped]
            return self._of_class(thing) if isinstance(thing, type) else self._of_function(thing)
        if isinstance(thing, torch.nn.Module) or self._is_users(type(thing).__module__):
            return [type(thing), getattr(thing, "__dict__", None)]
        if hasattr(thing, "__dict__") and type(thing).__module__ in ("types", "argparse"):
            return [vars(thing)]  # a namespace of settings
        # Any other object of a library counts as it prints, without its address in memory.
        return [re.sub(r"0x[0-9a-fA-F]+", "", repr(thing)), wrapped, getattr(thing, "func", None)]

    def _of_class(self, kind: type) -> list[Any]:
        return [kind.__bases__, *(x for x in vars(kind).items() if not BOOKKEEPING.fullmatch(x[0]))]

    def _of_function(self, function: FunctionType) -> list[Any]:
        steps, scope = list(_steps(function.__code__)), function.__globals__
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = [scope[name] for name in sorted(loaded) if name in scope]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        used += self._imports(steps, scope.get("__package__"))
        for thing in used:  # the list grows: `mine.models.Net` leads through two modules
            if isinstance(thing, ModuleType) and self._is_users(thing.__name__):
                found = [vars(thing)[name] for name in names if name in vars(thing)]
                used += [x for x in found if not any(x is known for known in used)]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, *used]

    def _imports(self, steps: list[dis.Instruction], package: str | None) -> Iterator[ModuleType]:
        """The user's modules that a function imports in its body, though it may not have run."""
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            name = resolve_name("." * level.argval + step.argval, package)
            top = name.partition(".")[0]
            if self._is_users(top) if top in sys.modules else not _is_installed(find_spec(top)):
                for module in [name, *(f"{name}.{member}" for member in members.argval or ())]:
                    with suppress(ImportError):  # most members are not modules
                        yield import_module(module)

    def _is_users(self, name: str | None) -> bool:
        """Whether the module of this name is the user's own, and not an installed library."""
        if (module := sys.modules.get(name or "")) is None:
            return True  # code that was run by `exec` or `runpy` has no module
        own = module.__name__.partition(".")[0] in {"__main__", "__mp_main__", *self._packages}
        if not own and _is_installed(getattr(module, "__spec__", None)):
            return False
        self.modules.add(module)
        return True


def _home(thing: Any) -> str:
    if str(thing.__module__).startswith("vlnlib.models.") and thing.__qualname__ in FORMER_HOMES:
        return f"vlnlib.models.{FORMER_HOMES[thing.__qualname__]}"
    return thing.__module__


def _is_installed(spec: ModuleSpec | None) -> bool:
    if spec is None:
        return True
    # A folder without __init__.py has no file, and one of Python's built-in modules has no place.
    places = [spec.origin or ""] if spec.has_location else spec.submodule_search_locations or []
    return all(
        any(map(path.is_relative_to, LIBRARIES))
        or {"site-packages", "dist-packages"} & {*path.parts}
        for path in (Path(place).resolve() for place in places)
    )


def _package(function: Any) -> str:
    return str(getattr(function, "__module__", "functools")).partition(".")[0]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of some compiled code, and those of its inner functions."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)
