"""The parts with which to bring your own agent, head, observations or data set into the study.

See docs/extending.md.
"""

from vlnlib.datasets.own import register_dataset
from vlnlib.models.agent import Agent, Decision
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.training.build import Parts
from vlnlib.training.declarations import (
    register_agent,
    register_experiment,
    register_head,
    register_observations,
)
from vlnlib.training.navigator import Navigator
from vlnlib.training.readers import Vocabulary
from vlnlib.training.rollout import sampling_loss

__all__ = [
    "Agent",
    "Decision",
    "L2Stop",
    "Navigator",
    "OneBranch",
    "Parts",
    "Vocabulary",
    "register_agent",
    "register_dataset",
    "register_experiment",
    "register_head",
    "register_observations",
    "sampling_loss",
]
