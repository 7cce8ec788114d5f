"""Assignment 2: L2STOP's loss. Every case is a batch of two steps.

At the first the teacher turns left, and at the second it stops. The agent gives the moves the
probabilities P, and going on and stopping the probabilities S.
"""

from collections.abc import Callable
from math import log

import torch
from torch import Tensor

from vlnlib.assignments.cases import Case, NotYet, Numbers, call, check_cases, passed

P, S, TARGET = [[0.7, 0.2, 0.1], [0.5, 0.3, 0.2]], [[0.9, 0.1], [0.6, 0.4]], [1, 3]
LOG_P, LOG_S, TEACHER = torch.tensor(P).log(), torch.tensor(S).log(), torch.tensor(TARGET)
STORY = f"The teacher turns left (1) at one step and stops (3) at another. p is {P} and s is {S}."
LEFT, GO, STOP = -log(0.2), -log(0.9), -log(0.4)  # what each right answer costs, unweighted
SIGN = "The minus sign is missing. A loss is minus a log-probability."
LOGS = "The arguments are logarithms already, so use them as they are."


def check_direction_loss(direction_loss: Callable[..., Tensor]) -> None:
    no_direction = "Where the teacher stops there is no right direction, so that step costs 0."
    cases = [
        Case(STORY, (LOG_P, TEACHER), (LEFT, 0), "−ln 0.2 for the turn, and 0 for the stop", {
            (-LEFT, 0): SIGN,
            (-0.2, 0): LOGS,
            (-log(0.7), 0): "Take the probability of the teacher's move, not of the likeliest.",
            (LEFT, -log(0.5)): no_direction,
            (LEFT, -log(0.2)): no_direction,
        }),
        Case(
            f"The teacher turns right (2) and then goes forward (0). p is {P}.",
            (LOG_P, torch.tensor([2, 0])), (-log(0.1), -log(0.5)), "−ln 0.1 and −ln 0.5",
            {(0, -log(0.5)): "STOP is action 3, one past the last move. Action 2 is a turn."},
        ),
    ]  # fmt: skip
    try:
        check_cases(direction_loss, cases)
    except (IndexError, RuntimeError) as error:
        if "out of bounds" in str(error):
            error.add_note("Hint: STOP is 3, and log_p has no column 3. Clamp or mask the target.")
        raise
    _check_gradient(direction_loss, LOG_P, TEACHER)
    passed("direction_loss")


def check_stop_loss(stop_loss: Callable[..., Tensor]) -> None:
    only_stop = "λ weighs only the steps at which the teacher stops."
    swapped = "The columns are swapped. Column 0 is going on, and column 1 is stopping."
    cases = [
        Case(f"{STORY} λ is 1.", (LOG_S, TEACHER, 1.0), (GO, STOP), "−ln 0.9 and −ln 0.4", {
            (-GO, -STOP): SIGN,
            (-0.9, -0.4): LOGS,
            (-log(0.1), -log(0.6)): swapped,
            (0, STOP): "Going on has a loss too, or the agent would learn to stop everywhere.",
            (GO, 20 * STOP): "Use the argument `stop_weight`, and not a fixed 20.",
        }),
        Case(f"{STORY} λ is 20.", (LOG_S, TEACHER, 20.0), (GO, 20 * STOP), "−ln 0.9, −20 ln 0.4", {
            (GO, STOP): "λ is missing. It multiplies the loss where the teacher stops.",
            (20 * GO, STOP): only_stop,
            (20 * GO, 20 * STOP): only_stop,
        }),
        Case(
            f"The teacher turns right (2) and then goes forward (0). s is {S}, and λ is 20.",
            (LOG_S, torch.tensor([2, 0]), 20.0), (GO, -log(0.6)), "−ln 0.9 and −ln 0.6",
            {(-20 * log(0.1), -log(0.6)): "STOP is action 3. Action 2 is a turn."},
        ),
    ]  # fmt: skip
    check_cases(stop_loss, cases)
    _check_gradient(stop_loss, LOG_S, TEACHER, 20.0)
    passed("stop_loss")


def check_l2stop_loss(l2stop_loss: Callable[..., Tensor]) -> None:
    def mixed(direction: float, stop: float, weight: float = 5) -> tuple[float, float]:
        return direction * LEFT + stop * GO, stop * weight * STOP

    arguments = (LOG_P, LOG_S, TEACHER, 5.0, 0.8)
    working = "0.8 × 1.609 + 0.2 × 0.105 for the turn, and 0.2 × 5 × 0.916 for the stop"
    mistakes: dict[Numbers, str] = {
        mixed(0.2, 0.8): "γ weighs the direction loss, and 1 − γ the stop loss. Swap them.",
        mixed(1, 1): "γ is missing. It shares the weight between the two losses.",
        mixed(0.8, 1): "The stop loss needs its weight, 1 − γ.",
        mixed(0.6, 0.4): "Use the argument `direction_weight`, and not a fixed 0.6.",
        mixed(0.8, 0.2, 20): "Pass `stop_weight` on, and not a fixed 20.",
    }
    story = f"{STORY} λ is 5, and γ is 0.8."
    check_cases(l2stop_loss, [Case(story, arguments, mixed(0.8, 0.2), working, mistakes)])
    _check_gradient(l2stop_loss, *arguments)
    passed("l2stop_loss")


def _check_gradient(loss: Callable[..., Tensor], first: Tensor, *others: object) -> None:
    if not getattr(call(loss, first.clone().requires_grad_(), *others), "requires_grad", False):
        raise NotYet(
            "the values are right, but no gradient flows through them, so nothing would be "
            "learned. Hint: Keep to tensors, without `.item()`, `.detach()` or `torch.tensor`."
        )
