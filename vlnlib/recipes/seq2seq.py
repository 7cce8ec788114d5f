"""Seq2seq (Anderson et al., 2018), the agent that came with R2R: low-level actions, one view."""

from collections.abc import Sequence
from typing import Any

from vlnlib.datasets import Dataset, Episode
from vlnlib.envs.turning import TurningRooms
from vlnlib.models.agent import Agent
from vlnlib.models.encoders import BackwardEncoder
from vlnlib.models.seq2seq import Seq2seq
from vlnlib.recipes.press import STUDENT_FORCING, rival
from vlnlib.training.build import Parts
from vlnlib.training.declarations import Builder, register_agent


def turning(dataset: Dataset, episodes: Sequence[Episode], views: Any) -> TurningRooms:
    return TurningRooms(dataset.graph, *views)


@register_agent("seq2seq", "rooms", version=1, env=Builder(turning, 3))
def seq2seq(parts: Parts, hidden: int, dropout: float) -> Agent:
    text, (vision, width) = parts.text(BackwardEncoder), parts.vision()
    return Seq2seq(text, vision, parts.head, view_width=width, hidden=hidden, dropout=dropout)


rival("seq2seq", "Seq2seq", agent="seq2seq", **STUDENT_FORCING)
rival("seq2seq-tf", "Seq2seq, teacher forcing", agent="seq2seq")  # its paper has both
