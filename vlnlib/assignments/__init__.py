"""The checks of the coding assignments in notebooks/assignments/, a module for each.

A check tries a student's function on cases whose answers are worked out with pencil and paper, so
no check holds a solution. It also lists the answers that the usual mistakes give in those cases.
"""

from vlnlib.assignments.l2stop import check_balanced_loss, check_focal_loss
from vlnlib.assignments.sampling import check_detour_sampling, check_wrong_move
from vlnlib.assignments.scores import check_frechet, check_hausdorff, corridor

__all__ = [
    "check_balanced_loss", "check_detour_sampling", "check_focal_loss", "check_frechet",
    "check_hausdorff", "check_wrong_move", "corridor",
]  # fmt: skip
