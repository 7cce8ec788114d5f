"""Assignment 3: stochastic sampling. Its result is random, so the checks count over many episodes.

The agent gives four actions the probabilities P, and the teacher's action is 2. An answer is the
share of the episodes that take each action.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from vlnlib.assignments.cases import NotYet, Numbers, agrees, call, passed, show

P = (0.5, 0.3, 0.2, 0.0)
EPISODES, WITHIN = 10_000, 0.025  # five standard errors, so a right function is not unlucky
LOG_P, TEACHER = torch.tensor(P).log().repeat(EPISODES, 1), torch.full((EPISODES,), 2)
GREEDY = "The agent always takes its likeliest action. Draw one by its probability instead."
EACH = "Each episode needs a {} of its own, and yours are all the same."


def check_draw(draw: Callable[..., Tensor]) -> None:
    try:
        shares = _shares(draw, LOG_P)
    except RuntimeError as error:
        if "probability tensor" in str(error):
            error.add_note("Hint: log_p holds logarithms. Use `.exp()` to get probabilities.")
        raise
    mistakes: dict[Numbers, str] = {
        (0.25, 0.25, 0.25, 0.25): "The draw ignores the agent's probabilities.",
        (0.316, 0.259, 0.234, 0.192): "A softmax of probabilities flattens them. Use `.exp()`.",
    }
    if max(shares) == 1:
        always_first = all(_shares(draw, LOG_P, seed=seed)[0] == 1 for seed in range(1, 20))
        mistakes[shares] = GREEDY if always_first else EACH.format("draw")
    _compare(shares, P, "the agent's own probabilities", mistakes)
    if call(draw, torch.eye(4).log()).tolist() != [0, 1, 2, 3]:
        raise NotYet(
            "four agents are sure of the actions 0, 1, 2 and 3, and yours take others. "
            "Hint: Each episode has its own row of log_p."
        )
    _check_seed(draw, LOG_P)
    passed("draw")


def check_sampling(sample: Callable[..., Tensor]) -> None:
    swapped = "ε is the chance of the teacher's action, and not of the agent's. Swap them."
    normal = "`torch.randn` draws from a bell curve. A coin needs `torch.rand`."
    fixed = "Use the argument `epsilon`, and not a fixed 0.6."
    teacher, mixed = (0, 0, 1, 0), (0.2, 0.12, 0.68, 0)
    cases: list[tuple[float, Numbers, str, dict[Numbers, str]]] = [
        (1.0, teacher, "at ε = 1 the teacher always moves", {
            P: swapped, (0.079, 0.048, 0.873, 0): normal, mixed: fixed,
        }),
        (0.0, P, "at ε = 0 the agent always moves", {(1, 0, 0, 0): GREEDY}),
        (0.6, mixed, "at ε = 0.6 they are 0.4 × p, with 0.6 more for the teacher's action", {
            P: EACH.format("coin"), teacher: EACH.format("coin"),
        }),
    ]  # fmt: skip
    for epsilon, answer, working, mistakes in cases:
        _compare(_shares(sample, LOG_P, TEACHER, epsilon), answer, working, mistakes)
    if call(sample, LOG_P[:4], torch.arange(4), 1.0).tolist() != [0, 1, 2, 3]:
        raise NotYet(
            "at ε = 1, four teachers ask for the actions 0, 1, 2 and 3, and yours are others. "
            "Hint: Each episode has its own teacher's action."
        )
    _check_seed(sample, LOG_P, TEACHER, 0.6)
    passed("stochastic_sampling")


def _actions(function: Callable[..., Tensor], *arguments: Any, seed: int) -> Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        actions = call(function, *arguments)
    if not isinstance(actions, Tensor) or actions.shape != (EPISODES,):
        found = list(actions.shape) if isinstance(actions, Tensor) else type(actions).__name__
        raise NotYet(
            f"for {EPISODES} episodes your function gives {found}. Hint: Return a tensor of shape "
            "[n]. `torch.multinomial` gives [n, 1], so take its column 0."
        )
    if actions.dtype != torch.long:
        raise NotYet(
            f"your actions are of type {actions.dtype}. Hint: Actions are whole numbers, of type "
            "torch.long. Choose one of two actions, and don't average them."
        )
    return actions


def _shares(function: Callable[..., Tensor], *arguments: Any, seed: int = 0) -> tuple[float, ...]:
    actions = _actions(function, *arguments, seed=seed)
    return tuple(int((actions == action).sum()) / EPISODES for action in range(len(P)))


def _compare(got: Numbers, answer: Numbers, working: str, mistakes: dict[Numbers, str]) -> None:
    if not agrees(got, answer, WITHIN):
        hints = [hint for wrong, hint in mistakes.items() if agrees(got, wrong, WITHIN)]
        raise NotYet(
            f"in {EPISODES} episodes the agent's probabilities p are {show(P)}, and the teacher's "
            f"action is 2.\nYour actions have the shares {show(got)}, and the answer is about "
            f"{show(answer)}: {working}." + "".join(f"\nHint: {hint}" for hint in hints)
        )


def _check_seed(function: Callable[..., Tensor], *arguments: Any) -> None:
    first, again, other = (_actions(function, *arguments, seed=seed) for seed in (0, 0, 1))
    if torch.equal(first, other):
        raise NotYet("every call gives the same actions. Hint: Don't set a seed in the function.")
    if not torch.equal(first, again):
        raise NotYet(
            "the same seed gives other actions, so a run could not be repeated. "
            "Hint: Take your random numbers from torch, and not from NumPy or `random`."
        )
