"""A small transformer decoder against ARC, in the generated town: `python transformer.py`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib import plug, study, viz


class Memory(NamedTuple):
    words: Tensor  # [B, L, width] the instruction
    padding: Tensor  # [B, L] true past its end
    past: Tensor  # [B, t + 1, width] a summary of it, and then a token for each step so far


class Transformer(plug.Agent):
    """One decoder layer: each step attends to the steps so far, and then to the words."""

    def __init__(self, parts: plug.Parts, heads: int) -> None:
        super().__init__()
        self.text, (self.vision, view_width) = parts.text(), parts.vision()
        width = self.text.width
        self.view, self.action = nn.Linear(view_width, width), nn.Embedding(4, width)
        self.to_past = nn.MultiheadAttention(width, heads, batch_first=True)
        self.to_words = nn.MultiheadAttention(width, heads, batch_first=True)
        self.think = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.moves, self.head = nn.Linear(width, 3), parts.head(width)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        words, padding, summary = self.text(tokens, lengths)
        return Memory(self.norm(words), padding, self.norm(summary)[:, None])

    def forward(self, seen: Any, memory: Memory) -> tuple[plug.Decision, Memory]:
        """One step: each field of `seen` is [B, 1, ...]."""
        words, padding, past = memory
        x = self.norm(self.view(self.vision(seen.view)) + self.action(seen.previous_action))
        past = torch.cat([past, x], 1)  # only the past is in it, so it needs no causal mask
        x = self.norm(x + self.to_past(x, past, past)[0])
        heard, attention = self.to_words(x, words, words, key_padding_mask=padding)
        x = self.norm(x + heard)
        x = self.norm(x + self.think(x))
        return plug.Decision(self.head(x, self.moves(x)), attention), Memory(words, padding, past)


@plug.register_agent("transformer", "streets")
def transformer(parts: plug.Parts, heads: int = 2) -> plug.Agent:
    """`heads` has a default, which makes it a new setting: try `-p heads 4`.

    It must divide the width of the encoded words.
    """
    return Transformer(parts, heads)


# Both agents get the same observations and the same, very small, budget.
SMALL: dict[str, Any] = {"observations": "places", "updates": 50, "max_steps": 25}
plug.register_experiment("transformer", "Transformer", "streets", agent="transformer", **SMALL)
plug.register_experiment("small-arc", "ARC", "streets", agent="arc", **SMALL)

if __name__ == "__main__":  # each worker imports this file again, and must not run this part
    plan = study.plan(["transformer", "small-arc", "street-random"], "quick", seeds=[0, 1])
    runs = study.get_runs(plan, jobs=2)
    print(study.summarise(runs, "test").xs("TC", level="metric").round(1).to_string())
    difference = study.compare(runs, "transformer", "small-arc", "test", "TC").difference
    print(f"Transformer minus ARC, TC [95% interval]: {difference}")
    print("So short a race in a toy town shows only which agent starts to learn sooner.")

    # A notebook would show the player with its controls. Here we save one of its pictures.
    player = viz.EpisodePlayer(study.pick(runs, "transformer", "small-arc"))
    player.step.value = player.step.max
    player.figure.savefig("transformer.png")
    print("The episode player's last step is in transformer.png.")
