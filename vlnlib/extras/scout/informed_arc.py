"""ARC with Scout's inputs. It shows how much of Scout's gain needs no better network."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.extras.scout.features import DIRECTIONS, ROLES, exit_angles, match, spread
from vlnlib.models import ARC, Agent, Decision, Head, InstructionEncoder, fastest


class Memory(NamedTuple):
    of_arc: Any  # ARC's own memory
    keys: Tensor  # [B, L] of the instruction's words
    came: Tensor  # [B] see `exit_angles`


class InformedARC(Agent):
    """The exits' angles and the words in view are appended to the view of an unchanged ARC."""

    whole_walks = True

    def __init__(
        self,
        text: InstructionEncoder,
        vision: nn.Module,
        view_width: int,
        where_width: int,
        **usual: Any,
    ) -> None:
        super().__init__()
        width = view_width + 3 * DIRECTIONS + ROLES * where_width
        self.arc = fastest(ARC)(text, nn.Identity(), view_width=width, **usual)
        self.vision, self.role = vision, nn.Linear(text.width, ROLES)

    @property
    def head(self) -> Head:  # type: ignore[override]
        return self.arc.head

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        """tokens are [B, L, 2]: each word's id and key."""
        ids, keys = tokens.unbind(-1)
        memory = self.arc.read(ids, lengths)
        came = memory.words.new_full(lengths.shape, torch.nan)
        return Memory(memory, keys, came)

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        of_arc, keys, came = memory
        angles, came = exit_angles(observation.bearings, observation.key_point, came)
        exits = spread(angles, self.training)
        found = match(keys, observation.keys, observation.where)  # [B, T, L, F]
        roles = torch.einsum("btlf,blr->btfr", found, self.role(of_arc.words))
        view = torch.cat([self.vision(observation.view), 2 * exits.flatten(2), roles.flatten(2)], 2)
        decision, of_arc = self.arc(observation._replace(view=view), of_arc)
        return decision, Memory(of_arc, keys, came)
