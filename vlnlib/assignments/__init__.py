"""The checks of the coding assignments in notebooks/assignments/, a module for each.

A check tries a student's function on cases whose answers are worked out with pencil and paper, so
no check holds a solution. Each case also lists the answers that the usual mistakes lead to.
"""

from vlnlib.assignments.l2stop import check_direction_loss, check_l2stop_loss, check_stop_loss
from vlnlib.assignments.sampling import check_draw, check_sampling
from vlnlib.assignments.scores import check_dtw, check_ndtw, check_spl, corridor

__all__ = [
    "check_direction_loss", "check_draw", "check_dtw", "check_l2stop_loss", "check_ndtw",
    "check_sampling", "check_spl", "check_stop_loss", "corridor",
]  # fmt: skip
