"""A hash of a user's code, so that an edited agent never reuses the runs of its earlier self.

A notebook's classes have no source file, so this reads the compiled code. It starts at one
function and follows every name that the function uses, as far as the user's own code goes.
Comments and line numbers are no part of the hash, and neither is the code of libraries.
"""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from vlnlib.files import PACKAGE, digest

LIBRARIES = [PACKAGE, *(Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib"))]
PLAIN = (str, bytes, int, float, complex, range, slice, PurePath, np.generic, type(None))
BOOKKEEPING = {"__module__", "__doc__", "__annotations__", "__firstlineno__", "__slotnames__"}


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
        if isinstance(thing, tuple):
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
        if isinstance(thing, list | np.ndarray):
            return list(thing)
        if isinstance(thing, Mapping):
            return list(thing.items())
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_names, thing.co_varnames, thing.co_consts]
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
            if not self._is_users(sys.modules.get(thing.__module__)):
                return [thing.__module__, thing.__qualname__, wrapped]
            return self._of_class(thing) if isinstance(thing, type) else self._of_function(thing)
        if isinstance(thing, torch.nn.Module) or self._is_users(inspect.getmodule(type(thing))):
            return [type(thing), getattr(thing, "__dict__", None)]
        if hasattr(thing, "__dict__") and type(thing).__module__ in ("types", "argparse"):
            return [vars(thing)]  # a namespace of settings
        return [getattr(thing, "__name__", None), wrapped, getattr(thing, "func", None)]

    def _of_class(self, kind: type) -> list[Any]:
        return [kind.__bases__, *((k, v) for k, v in vars(kind).items() if k not in BOOKKEEPING)]

    def _of_function(self, function: FunctionType) -> list[Any]:
        names = sorted(set(_names(function.__code__)))
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        used += [sys.modules[name] for name in names if self._is_users(sys.modules.get(name))]
        for thing in used:  # the list grows: `mine.models.Net` leads through two modules
            if isinstance(thing, ModuleType) and self._is_users(thing):
                found = [vars(thing)[name] for name in names if name in vars(thing)]
                used += [x for x in found if not any(x is known for known in used)]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, *used]

    def _is_users(self, module: ModuleType | None) -> bool:
        if module is None:
            return False
        file = getattr(module, "__file__", None)
        installed = not file or any(map(Path(file).resolve().is_relative_to, LIBRARIES))
        installed |= bool({"site-packages", "dist-packages"} & {*Path(file or "").parts})
        if installed and module.__name__.partition(".")[0] not in {"__main__", *self._packages}:
            return False
        self.modules.add(module)
        return True


def _package(function: Any) -> str:
    return str(getattr(function, "__module__", "functools")).partition(".")[0]


def _names(code: CodeType) -> Iterator[str]:
    """The global names and attributes that some code uses, in its inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
