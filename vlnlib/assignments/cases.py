"""Trying a function on worked cases, and saying what went wrong."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from vlnlib.errors import VLNError

Numbers = float | tuple[float, ...]


class NotYet(VLNError):
    """A student's function fails a check. The message shows the case, and names the mistake."""


class Case(NamedTuple):
    story: str  # the case in words
    arguments: tuple[Any, ...]
    answer: Numbers
    working: str  # how the answer comes about
    mistakes: Mapping[Numbers, str]  # a wrong answer, and the usual reason for it


def check_cases(function: Callable[..., Any], cases: Sequence[Case]) -> None:
    """Raise `NotYet` at the first case that fails. A tuple stands for a tensor with one axis."""
    for number, case in enumerate(cases, 1):
        got = call(function, *case.arguments)
        got = got.detach() if isinstance(got, torch.Tensor) else got
        if agrees(got, case.answer):
            continue
        hints = [hint for wrong, hint in case.mistakes.items() if agrees(got, wrong)]
        if np.shape(got) != np.shape(case.answer):
            wanted = "one number for each step, not summed or averaged, in a tensor of shape [n]"
            hints = [f"Return {wanted if np.ndim(case.answer) else 'a single number'}."]
        raise NotYet(
            f"case {number} of {len(cases)}. {case.story}\n"
            f"Your function gives {show(got)}, and the answer is {show(case.answer)}: "
            f"{case.working}." + "".join(f"\nHint: {hint}" for hint in hints)
        )


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function gets copies of the tensors. Its own errors keep their tracebacks."""
    given = [x.clone() if isinstance(x, torch.Tensor) else x for x in arguments]
    try:
        got = function(*given)
    except NotImplementedError:
        raise NotYet(
            "a function is still to be written. Put your code in place of its line "
            "`raise NotImplementedError`, run its cell, and then run this one again."
        ) from None
    if got is None:
        raise NotYet("your function returns nothing. Hint: End it with `return`.")
    for before, after in zip(arguments, given, strict=True):
        if isinstance(before, torch.Tensor) and not torch.equal(before, after):
            raise NotYet(
                "your function changes a tensor that it was given, which training still needs. "
                "Hint: Make a new tensor, with `torch.where` or `.clone()`."
            )
    return got


def agrees(got: Any, answer: Numbers, within: float = 1e-6) -> bool:
    if np.shape(got) != np.shape(answer) or np.asarray(got).dtype.kind not in "biuf":
        return False
    return np.allclose(np.asarray(got, float), answer, rtol=1e-4, atol=within)


def show(value: Any) -> str:
    numbers = np.asarray(value)
    return str((numbers.round(3) + 0.0).tolist()) if numbers.dtype.kind == "f" else repr(value)


def passed(name: str) -> None:
    print(f"✓ {name} passes every check.")
