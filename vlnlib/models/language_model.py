"""A pretrained language model from Hugging Face: f(x → e) in PRESS's terms."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from vlnlib.errors import VLNError
from vlnlib.files import digest, file_digest

BERT = "google-bert/bert-base-uncased"
GPT = "openai-community/openai-gpt"
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
SMALL_GPT = "EleutherAI/pythia-14m"  # the same kind of model as GPT: it reads left to right
CAPTION_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISIONS = {
    BERT: "86b5e0934494bd15c9632b12f734a8a67f723594",
    GPT: "a70e8b95bd5fac7c27fe3ef3006930da4da37e4d",
    SMALL_BERT: "30b0a37ccaaa32f332884b96992754e246e48c5f",
    SMALL_GPT: "cf967c0a9a04383db6f7b1108d86b2962634b4ac",
    CAPTION_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",  # stored runs name it
}
MAX_TOKENS = 80  # where PRESS cuts an instruction
STREET_TOKENS = 512  # street instructions are longer, and this is all that BERT takes


def revision(name: str) -> str:
    """What identifies a model's weights: its commit on the hub, or a hash of its folder."""
    if Path(name).is_dir():
        return digest(
            [(f.name, file_digest(f)) for f in sorted(Path(name).iterdir()) if f.is_file()]
        )
    return REVISIONS.get(name) or _latest_commit(name)


@cache
def _latest_commit(name: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's client raises many unrelated types
        raise VLNError(f"cannot find the language model {name!r}: {error}") from None


class LanguageModel:
    """Turns texts into one vector per token, from the model's last layer."""

    def __init__(
        self, name: str, device: torch.device | str = "cpu", limit: int = MAX_TOKENS
    ) -> None:
        import transformers  # takes seconds, and cached features never need it

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        commit = revision(name)
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=commit)
            with torch.random.fork_rng(devices=[]):  # loading must not disturb a run's seed
                model = transformers.AutoModel.from_pretrained(
                    name, revision=commit, use_safetensors=True, dtype=torch.float32
                )
        except (OSError, ValueError) as error:
            raise VLNError(f"cannot load the language model {name!r}: {error}") from None
        self.model = model.to(device).eval()
        self.limit = min(limit, self.tokenizer.model_max_length)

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
        if skip > (depth := self.model.config.num_hidden_layers):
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
