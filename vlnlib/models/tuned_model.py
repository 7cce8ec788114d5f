"""A pretrained language model that goes on learning: the second of PRESS's two stages."""

import torch
from torch import Tensor, nn

from vlnlib.errors import VLNError
from vlnlib.models.encoders import Whitening
from vlnlib.models.language_model import LanguageModel


class TunedModel(nn.Module):
    """f(x → e) with gradients. Untrained, it gives the frozen vectors, so stage two starts exactly
    where stage one ended. For the same reason its dropout stays off.

    With `layers` = 0 the whole model learns, and takes token ids + 1, [B, L]. Otherwise only its
    top layers are kept, and take the states below them, [B, L, width]. Zeros are padding.
    """

    def __init__(self, name: str, layers: int, whitening: Whitening | None) -> None:
        super().__init__()
        self.word_dropout: nn.Module = nn.Identity()  # an agent keeps that of its first stage
        language_model = LanguageModel(name)
        self.model, self.layers, self.whitening = language_model.model, layers, whitening
        if layers:
            (below,), (above,) = (language_model.embed(["go up"], skip) for skip in (layers, 0))
            for stack in self._stacks(self.model.config.num_hidden_layers):
                del stack[:-layers]
            # The table of words is large, and no longer used.
            self.model.set_input_embeddings(nn.Embedding.from_pretrained(torch.zeros(1, 1)))
            try:
                same = torch.allclose(self._top(below[None])[0], above, atol=1e-3)
            except (IndexError, RuntimeError, TypeError):  # it is built in another way
                same = False
            if not same:
                raise VLNError(f"the top layers of {name} can't run alone; set tuned_layers to 0")

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, L, width] the word vectors e."""
        if self.layers:
            e = self._top(tokens)
        else:
            e = self.model((tokens - 1).clamp(min=0), attention_mask=tokens > 0).last_hidden_state
        if self.whitening is not None:
            mean, projection = (x.to(e) for x in self.whitening)
            e = (e - mean) @ projection
        return self.word_dropout(e).to(self.model.dtype)  # the LSTM above takes no bfloat16

    def _top(self, states: Tensor) -> Tensor:
        """The model makes its own masks, and a hook hands the states to its first layer left."""
        first, real = self._stacks(self.layers)[0][0], (states != 0).any(-1)
        with first.register_forward_pre_hook(lambda _, inputs: (states, *inputs[1:])):
            return self.model(inputs_embeds=states, attention_mask=real).last_hidden_state

    def _stacks(self, depth: int) -> list[nn.ModuleList]:
        return [m for m in self.model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
