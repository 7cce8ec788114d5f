"""A policy head of your own, which fits every agent: `python own_head.py`."""

from torch import Tensor

from vlnlib import plug, study


class Cautious(plug.OneBranch):
    """It learns as the plain head does, but stops only when STOP is at least so likely."""

    def __init__(self, width: int, sureness: float) -> None:
        super().__init__(width)
        self.sureness = sureness

    def choose(self, log_p: Tensor) -> Tensor:
        """Actions [B] from log-probabilities [B, K + 1], of which the last is STOP's."""
        stop = log_p[:, -1].exp() > self.sureness
        return log_p[:, :-1].argmax(1).masked_fill(stop, log_p.shape[1] - 1)


@plug.register_head("cautious")
def cautious(width: int, sureness: float = 0.5) -> Cautious:
    return Cautious(width, sureness)


if __name__ == "__main__":
    for sureness in (0.5, 1.0):  # no probability exceeds 1, so the second agent never stops
        plan = study.plan(["press-lstm-tf"], head="cautious", sureness=sureness, updates=20)
        (run,) = study.get_runs(plan)
        moves = run.episodes("val_unseen").path.map(len).mean() - 1
        print(f"With sureness {sureness}, a walk has {moves:.1f} moves.")
