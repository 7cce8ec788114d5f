"""Trying a function on worked cases, and saying what went wrong."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch

from vlnlib.errors import VLNError

Numbers = float | tuple[float, ...]  # a tuple stands for a tensor with one axis
Mistakes = Mapping[str, Sequence[Numbers]]  # what a wrong function does, and its answers


class NotYet(VLNError):
    """A student's function fails a check. The message works out the case that it fails."""


class Case(NamedTuple):
    story: str  # the case in words
    arguments: tuple[Any, ...]
    answer: Numbers
    working: str  # how the answer comes about


def check_cases(
    function: Callable[..., Any], cases: Sequence[Case], mistakes: Mistakes, within: float = 0.002
) -> None:
    """Raise `NotYet` at the first case that fails.

    Many mistakes lead to the same wrong number in one case. So a hint is given only to a function
    that has a known mistake's answer in every case.
    """
    for number, case in enumerate(cases, 1):
        where = f"case {number} of {len(cases)}. {case.story}"
        try:
            got = _answer(function, case)
        except Exception as error:
            error.add_note(f"This happened in {where}")
            raise
        if not _agrees(got, case.answer, within):
            raise NotYet(
                f"{where}\nYour function gives {_show(got)}, and the answer is "
                f"{_show(case.answer)}: {case.working}.{_hint(function, cases, mistakes, within)}"
            )


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function gets copies of the arguments. Its own errors keep their tracebacks."""
    given = [x.clone() if isinstance(x, torch.Tensor) else deepcopy(x) for x in arguments]
    try:
        got = function(*given)
    except NotImplementedError:
        raise NotYet(
            "a function is still to be written. Put your code in place of its line "
            "`raise NotImplementedError`, run its cell, and then run this one again."
        ) from None
    if got is None:
        raise NotYet("your function returns nothing. End it with `return`.")
    for before, after in zip(arguments, given, strict=True):
        if isinstance(before, torch.Tensor) and not torch.equal(before, after):
            raise NotYet(
                "your function changes a tensor that it was given, which training still needs. "
                "Make a new tensor, with `torch.where` or `.clone()`."
            )
    return got


def passed(name: str) -> None:
    print(f"✓ {name} passes every check.")


def _answer(function: Callable[..., Any], case: Case) -> np.ndarray:
    got = call(function, *case.arguments)
    numbers = np.asarray(got.detach() if isinstance(got, torch.Tensor) else got)
    if numbers.shape != np.shape(case.answer) or numbers.dtype.kind not in "iuf":
        wanted = "a tensor with one number a step" if np.ndim(case.answer) else "a single number"
        raise NotYet(f"your function gives {got!r:.200}, and it should return {wanted}.")
    return numbers


def _hint(
    function: Callable[..., Any], cases: Sequence[Case], mistakes: Mistakes, within: float
) -> str:
    try:
        answers = [_answer(function, case) for case in cases]
    except Exception:  # the student meets this error once the earlier cases pass
        return ""
    for behaviour, wrong in mistakes.items():
        if all(_agrees(got, x, within) for got, x in zip(answers, wrong, strict=True)):
            return f"\nHint: In every case, your answer is that of a function that {behaviour}."
    return ""


def _agrees(got: np.ndarray, answer: Numbers, within: float) -> bool:
    return np.allclose(got, answer, rtol=0, atol=within)


def _show(numbers: np.ndarray | Numbers) -> str:
    return str((np.asarray(numbers, float).round(3) + 0.0).tolist())
