"""A pretrained language model from Hugging Face: f(x → e) in PRESS's terms."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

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
# The keys of runs and features name GPT's commit above. This public one has the same files.
PUBLIC_COMMITS = {GPT: "1e0d4f3028acbffb47fe933cea64619c5ec1a002"}
MAX_TOKENS = 80  # where PRESS cuts an instruction
STREET_TOKENS = 512  # street instructions are longer, and this is all that BERT takes


def revision(name: str, kind: str = "language model") -> str:
    """What identifies a model's weights: its commit on the hub, or a hash of its folder."""
    if Path(name).is_dir():
        return digest(
            [(f.name, file_digest(f)) for f in sorted(Path(name).iterdir()) if f.is_file()]
        )
    return REVISIONS.get(name) or _latest_commit(name, kind)


@cache
def _latest_commit(name: str, kind: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's client raises many unrelated types
        raise VLNError(f"cannot find the {kind} {name!r}: {error}") from None


def _pinned_folder(name: str, weights: bool) -> Path:
    """A pinned model's folder in the hub's cache, with its tokenizer or with its weights.

    Files that are there cost no request. Given a name, transformers would always make one.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    tokenizer = ["vocab.txt"] if name == SMALL_BERT else ["tokenizer.json", "tokenizer_config.json"]
    files = ["config.json", *(["model.safetensors"] if weights else tokenizer)]
    public = PUBLIC_COMMITS.get(name, REVISIONS[name])
    for commit in (public, REVISIONS[name]):
        paths = [try_to_load_from_cache(name, file, revision=commit) for file in files]
        if all(isinstance(path, str) for path in paths):
            break
    else:
        paths = [hf_hub_download(name, file, revision=public) for file in files]
    return Path(paths[0]).parent


def _pretrained(loader: Any, name: str, weights: bool = False, **options: Any) -> Any:
    """`loader.from_pretrained`, for a folder, a pinned model, or any other model on the hub."""
    if Path(name).is_dir():
        return loader.from_pretrained(name, **options)
    if name in REVISIONS:
        return loader.from_pretrained(_pinned_folder(name, weights), **options)
    return loader.from_pretrained(name, revision=revision(name), **options)


@contextmanager
def loading(name: str, kind: str = "language model") -> Iterator[None]:
    """Name the model in any error, leave the run's random numbers alone, and save some time."""
    collecting = gc.isenabled()
    gc.disable()  # it would spend a second looking for garbage among transformers' imports
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except VLNError:
        raise
    except Exception as error:  # transformers and the hub's client raise many unrelated types
        cause = str(error).strip().partition("\n")[0]
        raise VLNError(f"cannot load the {kind} {name!r}: {cause}") from None
    finally:
        if collecting:
            gc.enable()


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
            if _pretrained(transformers.AutoConfig, name).is_encoder_decoder:
                raise VLNError(
                    f"encoder = {name!r} is an encoder-decoder model. Choose one that only "
                    f"encodes, such as {BERT}, or only decodes, such as {GPT}"
                )
            self.tokenizer = _pretrained(transformers.AutoTokenizer, name)
            if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
                raise ValueError("its tokenizer's files are missing")
        self.limit = min(limit, self.tokenizer.model_max_length)

    @cached_property
    def model(self) -> Any:
        """The network. Its weights are fetched and loaded on first use, as tokens need none."""
        with loading(self.name):
            from transformers import AutoModel

            model = _pretrained(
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
