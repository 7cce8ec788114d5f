"""Scout, our own agent for each task. It sees more than the papers' agents do."""

from vlnlib.registry import built_in

with built_in(__name__):
    from vlnlib.extras.scout import agents, traffic  # noqa: F401
    from vlnlib.extras.scout.ensemble import Ensemble
    from vlnlib.extras.scout.experiments import ROOM_IDEAS, STREET_IDEAS
    from vlnlib.extras.scout.features import advance, exit_angles, match
    from vlnlib.extras.scout.losses import disguised, log_credit
    from vlnlib.extras.scout.senses import with_traffic

__all__ = [
    "ROOM_IDEAS", "STREET_IDEAS", "Ensemble", "advance", "disguised", "exit_angles", "log_credit",
    "match", "with_traffic",
]  # fmt: skip
