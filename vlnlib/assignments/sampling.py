"""Assignment 3: a rival to stochastic sampling.

Its result is random, so an answer is the share of many episodes that take each of the actions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vlnlib.assignments.cases import Case, Mistakes, NotYet, Numbers, call, check_cases, passed
from vlnlib.models import NEVER

EPISODES, WITHIN = 4000, 0.04  # five standard errors, so a right function is not unlucky
P = [0.3, 0.1, 0.4, 0.2]  # the agent's probabilities for three exits, and for STOP
DEAD_END = [0.7, 0, 0, 0.3]


def _case(p: list[float], teachers: list[int], answer: Numbers, working: str, *more: float) -> Case:
    """The episodes take turns to have each of the `teachers`."""
    story = f"In {EPISODES} episodes the agent's probabilities are {p}, and STOP is action 3. "
    story += (
        f"The teacher's action is {' in half of them, and otherwise '.join(map(str, teachers))}."
    )
    story += "".join(f" ε is {epsilon:g}." for epsilon in more)
    log_p = torch.tensor(p).log().clamp(min=NEVER).repeat(EPISODES, 1)  # as an agent pads its exits
    teacher = torch.tensor(teachers).repeat(EPISODES // len(teachers))
    story += " We count the share of the episodes that take each action."
    return Case(story, (log_p, teacher, *more), answer, working)


def check_wrong_move(wrong_move: Callable[..., Tensor]) -> None:
    cases = [
        _case(P, [2], (0.75, 0.25, 0, 0), "only the exits 0 and 1 are left, with 0.3 and 0.1"),
        _case(P, [3], (0.375, 0.125, 0.5, 0), "at the goal every exit is wrong"),
        _case(P, [0, 2], (0.375, 0.225, 0.4, 0), "each episode leaves out its own teacher's exit"),
        _case(DEAD_END, [0], (1, 0, 0, 0), "there is no wrong exit, so the teacher's is taken"),
    ]
    mistakes: Mistakes = {
        "takes the likeliest wrong exit, and does not draw one": [
            (1, 0, 0, 0), (0, 0, 1, 0), (0.5, 0, 0.5, 0), (1, 0, 0, 0),
        ],
        "may draw STOP": [
            (0.5, 0.17, 0, 0.33), (0.375, 0.125, 0.5, 0), (0.25, 0.15, 0.29, 0.31), (0, 0, 0, 1),
        ],
        "may draw the teacher's exit": [(0.375, 0.125, 0.5, 0)] * 3 + [(1, 0, 0, 0)],
    }  # fmt: skip
    _check(wrong_move, cases, mistakes)
    passed("wrong_move")


def check_detour_sampling(sample: Callable[..., Tensor]) -> None:
    right, wrong, mixed = (0, 0, 1, 0), (0.75, 0.25, 0, 0), (0.3, 0.1, 0.6, 0)
    cases = [
        _case(P, [2], right, "the teacher always moves", 1.0),
        _case(P, [2], wrong, "every move is a wrong one", 0.0),
        _case(P, [2], mixed, "each episode flips a coin of its own, and 40% go wrong", 0.6),
        _case(P, [2, 3], (0.375, 0.125, 0, 0.5), "those that are at the goal always stop", 0.0),
    ]
    mistakes: Mistakes = {
        "takes ε for the chance of a wrong move": [
            wrong, right, (0.45, 0.15, 0.4, 0), (0, 0, 0.5, 0.5),
        ],
        "may walk on from the goal": [right, wrong, mixed, (0.562, 0.188, 0.25, 0)],
    }  # fmt: skip
    _check(sample, cases, mistakes)
    passed("detour_sampling")


def _check(function: Callable[..., Tensor], cases: Sequence[Case], mistakes: Mistakes) -> None:
    check_cases(partial(_shares, function), cases, mistakes, WITHIN)
    first, again, other = (_actions(function, *cases[2].arguments, seed=x) for x in (0, 0, 1))
    if torch.equal(first, other):
        raise NotYet("every call gives the same actions. Don't set a seed in the function.")
    if not torch.equal(first, again):
        raise NotYet(
            "the same seed gives other actions, so a run could not be repeated. "
            "Take your random numbers from torch, and not from NumPy or `random`."
        )


def _actions(function: Callable[..., Tensor], *arguments: Any, seed: int = 0) -> Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        actions = call(function, *arguments)
    if not isinstance(actions, Tensor):
        raise NotYet(f"your function gives a {type(actions).__name__}. Return a tensor.")
    if actions.shape != (EPISODES,) or actions.dtype != torch.long:
        raise NotYet(
            f"for {EPISODES} episodes your function gives a tensor of shape {list(actions.shape)} "
            f"and type {actions.dtype}. Return one of shape [{EPISODES}] and type torch.int64."
        )
    return actions


def _shares(function: Callable[..., Tensor], *arguments: Any) -> list[float]:
    actions = _actions(function, *arguments)
    return [int((actions == action).sum()) / EPISODES for action in range(len(P))]
