"""L2STOP's Table 4: a direction branch and a stop branch that share less than everything."""

from typing import Any, NamedTuple

from torch import Tensor

from vlnlib.models.agent import Agent, Decision
from vlnlib.models.streets import ARC, ARCMemory

SHARED = {  # the names of ARC's layers that both branches use
    "separate": (),
    "shared-encoder": ("text", "vision"),
    "shared-decoder": ("first_state", "query", "action", "trajectory", "time"),
}


class Memories(NamedTuple):
    steering: ARCMemory
    stopping: ARCMemory


class TwinARC(Agent):
    """One ARC steers and another stops. Shared layers share weights; each keeps its own state."""

    whole_walks = True

    def __init__(self, steering: ARC, stopping: ARC, branches: str) -> None:
        super().__init__()
        for name in SHARED[branches]:
            setattr(stopping, name, getattr(steering, name))
        self.steering = steering
        self.stopping = stopping
        self.head = stopping.head
        self.one_encoder = steering.text is stopping.text
        del steering.head, stopping.head, stopping.direction_decider

    def read(self, tokens: Tensor, lengths: Tensor) -> Memories:
        reading = self.steering.text(tokens, lengths)
        other = reading if self.one_encoder else self.stopping.text(tokens, lengths)
        return Memories(self.steering.start(reading), self.stopping.start(other))

    def forward(self, observation: Any, memory: Memories) -> tuple[Decision, Memories]:
        view, action, key_point = observation
        v = self.steering.vision(view)
        other = v if self.one_encoder else self.stopping.vision(view)
        to_steer, alpha, steering = self.steering.decode(v, action, memory.steering)
        to_stop, _, stopping = self.stopping.decode(other, action, memory.stopping)
        log_p = self.head(to_stop, self.steering.moves(to_steer, key_point))
        return Decision(log_p, alpha), Memories(steering, stopping)
