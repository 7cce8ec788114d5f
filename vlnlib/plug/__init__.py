"""The parts with which to bring your own agent, head, observations or data set into the study.

See docs/extending.md. Whatever else the study's own extras use, `vlnlib.models`, `vlnlib.training`
and the other packages of the core export too.
"""

from vlnlib.models import Agent, Decision, L2Stop, OneBranch
from vlnlib.plug.datasets import register_dataset
from vlnlib.sight import in_words
from vlnlib.text_agents import register_text_agent, walk_in_words
from vlnlib.training import (
    Batch,
    Navigator,
    Parts,
    Vocabulary,
    register_agent,
    register_experiment,
    register_head,
    register_observations,
    register_speaker,
    register_variant,
    sampled_steps,
    sampling_loss,
)

__all__ = [
    "Agent", "Batch", "Decision", "L2Stop", "Navigator", "OneBranch", "Parts", "Vocabulary",
    "in_words", "register_agent", "register_dataset", "register_experiment", "register_head",
    "register_observations", "register_speaker", "register_text_agent", "register_variant",
    "sampled_steps", "sampling_loss", "walk_in_words",
]  # fmt: skip
