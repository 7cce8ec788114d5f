"""The parts with which to write and train an agent of your own. See docs/extending.md."""

from vlnlib.models.agent import Agent, Decision
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.training.navigator import Navigator
from vlnlib.training.readers import Vocabulary
from vlnlib.training.rollout import sampling_loss

__all__ = ["Agent", "Decision", "L2Stop", "Navigator", "OneBranch", "Vocabulary", "sampling_loss"]
