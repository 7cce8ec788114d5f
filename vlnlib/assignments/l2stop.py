"""Assignment 2: two rivals to L2STOP's stop loss. Every case is a batch of a few steps."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from vlnlib.assignments.cases import Case, Mistakes, NotYet, Numbers, call, check_cases, passed

STOPPING = (0.1, 0.5, 0.4, 0.2)  # the agent's probability of stopping, at each of four steps


def _case(target: list[int], answer: tuple[float, ...], working: str, *focus: float) -> Case:
    stopping = STOPPING[: len(target)]
    story = f"The agent's probabilities of stopping are {list(stopping)}, and target is {target}."
    story += "".join(f" The focus is {x:g}." for x in focus)
    log_s = torch.tensor([[1 - s, s] for s in stopping]).log()
    return Case(story, (log_s, torch.tensor(target), *focus), answer, working)


def check_balanced_loss(balanced_loss: Callable[..., Tensor]) -> None:
    cases = [
        _case([0, 1], (0.105, 0.693), "both weights are 1, which leaves −ln 0.9 and −ln 0.5"),
        _case(
            [0, 0, 0, 1], (0.070, 0.462, 0.341, 3.219),
            "−ln 0.9, −ln 0.5 and −ln 0.6 have the weight 4 / 6, and −ln 0.2 has 4 / 2",
        ),
        _case(
            [1, 0, 1], (1.727, 1.040, 0.687),
            "−ln 0.1 and −ln 0.4 have the weight 3 / 4, and −ln 0.5 has 3 / 2",
        ),
    ]  # fmt: skip
    mistakes: Mistakes = {
        "has the wrong sign": _scaled(cases, -1),
        "leaves the 2 out of the weights": _scaled(cases, 2),
        "gives every step the weight 1": [
            (0.105, 0.693), (0.105, 0.693, 0.511, 1.609), (2.303, 0.693, 0.916),
        ],
        "gives each kind of step the other kind's weight": [
            (0.105, 0.693), (0.211, 1.386, 1.022, 1.073), (3.454, 0.520, 1.374),
        ],
    }  # fmt: skip
    _check(balanced_loss, cases, mistakes)
    passed("balanced_loss")


def check_focal_loss(focal_loss: Callable[..., Tensor]) -> None:
    cases = [
        _case([0, 0, 1], (0.105, 0.693, 0.916), "this leaves −ln 0.9, −ln 0.5 and −ln 0.4", 0.0),
        _case([0, 0, 1], (0.011, 0.347, 0.550), "−0.1 ln 0.9, −0.5 ln 0.5 and −0.6 ln 0.4", 1.0),
        _case([1, 1, 0], (1.865, 0.173, 0.082), "−0.9² ln 0.1, −0.5² ln 0.5 and −0.4² ln 0.6", 2.0),
    ]
    mistakes: Mistakes = {
        "has the wrong sign": _scaled(cases, -1),
        "weighs a step by q, and not by 1 − q": [
            (0.105, 0.693, 0.916), (0.095, 0.347, 0.367), (0.023, 0.173, 0.184),
        ],
        "weighs a step by 1 − log q, and not by 1 − q": [
            (0.105, 0.693, 0.916), (0.116, 1.174, 1.756), (25.115, 1.987, 1.166),
        ],
        "always squares the weight, whatever the focus": [
            (0.001, 0.173, 0.330), (0.001, 0.173, 0.330), (1.865, 0.173, 0.082),
        ],
    }  # fmt: skip
    _check(focal_loss, cases, mistakes)
    passed("focal_loss")


def _check(loss: Callable[..., Tensor], cases: Sequence[Case], mistakes: Mistakes) -> None:
    check_cases(loss, cases, mistakes)
    log_s, *others = cases[-1].arguments
    if not getattr(call(loss, log_s.clone().requires_grad_(), *others), "requires_grad", False):
        raise NotYet(
            "the values are right, but no gradient flows through them, so nothing would be "
            "learned. Keep to tensors, without `.item()`, `.detach()` or `torch.tensor`."
        )


def _scaled(cases: Sequence[Case], factor: float) -> list[Numbers]:
    return [tuple(np.multiply(case.answer, factor)) for case in cases]
