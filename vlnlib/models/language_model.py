"""A pretrained language model from Hugging Face, frozen or still learning: PRESS's f(x → e)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.errors import VLNError
from vlnlib.models.encoders import Whitening
from vlnlib.models.hub import (
    BERT,
    GPT,
    loading,
    pretrained,
)

MAX_TOKENS = 80  # where PRESS cuts an instruction
STREET_TOKENS = 512  # street instructions are longer, and this is all that BERT takes


class LanguageModel:
    """Turns texts into one vector per token, from the model's last layer."""

    def __init__(
        self, name: str, device: torch.device | str = "cpu", limit: int = MAX_TOKENS
    ) -> None:
        self.name, self.device = name, device
        with loading(name):
            import transformers  # takes a second, and cached features never need it

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            if pretrained(transformers.AutoConfig, name).is_encoder_decoder:
                raise VLNError(
                    f"encoder = {name!r} is an encoder-decoder model. Choose one that only "
                    f"encodes, such as {BERT}, or only decodes, such as {GPT}"
                )
            self.tokenizer = pretrained(transformers.AutoTokenizer, name)
            if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
                raise ValueError("its tokenizer's files are missing")
        self.limit = min(limit, self.tokenizer.model_max_length)

    @cached_property
    def model(self) -> Any:
        """The network. Its weights are fetched and loaded on first use, as tokens need none."""
        with loading(self.name):
            from transformers import AutoModel

            model = pretrained(
                AutoModel, self.name, weights=True, use_safetensors=True, dtype=torch.float32
            ).eval()
            try:
                model(input_ids=torch.tensor(self.token_ids(["go"])))["last_hidden_state"]
            except (AttributeError, KeyError, TypeError, ValueError):  # CLIP also wants a picture
                raise ValueError("it does not turn text alone into a vector per token") from None
        return model.to(self.device)

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        ids = self.tokenizer(list(texts), truncation=True, max_length=self.limit)["input_ids"]
        return [row or [self.tokenizer.unk_token_id] for row in ids]

    def tokens(self, text: str) -> list[str]:
        """The pieces of `text`, one for each vector that `embed` gives."""
        return [self.tokenizer.decode([i]).strip() for i in self.token_ids([text])[0]]

    @torch.no_grad()
    def embed(self, texts: Sequence[str], skip: int = 0) -> list[Tensor]:
        """One [tokens, width] tensor per text, from below the top `skip` layers.

        Texts of one length share a batch, so there is no padding.
        """
        depth = self.model.config.num_hidden_layers
        if skip > depth:
            raise VLNError(f"tuned_layers = {skip}, but the language model has {depth} layers")
        ids = self.token_ids(texts)
        vectors: dict[int, Tensor] = {}
        for length in sorted({len(row) for row in ids}):
            same = [i for i, row in enumerate(ids) if len(row) == length]
            for batch in torch.tensor(same).split(1024 // length):
                inputs = torch.tensor([ids[i] for i in batch], device=self.model.device)
                output = self.model(input_ids=inputs, output_hidden_states=skip > 0)
                states = output.hidden_states[-1 - skip] if skip else output.last_hidden_state
                vectors.update(zip(batch.tolist(), states.cpu(), strict=True))
        return [vectors[i] for i in range(len(ids))]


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
        self.model = language_model.model
        self.layers = layers
        self.whitening = whitening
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
