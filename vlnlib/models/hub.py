"""Finding a pretrained model: in a folder, in the hub's cache, or on Hugging Face."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch

from vlnlib.errors import VLNError
from vlnlib.files import digest, file_digest, read_json, user_path

BERT = "google-bert/bert-base-uncased"
GPT = "openai-community/openai-gpt"
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
SMALL_GPT = "EleutherAI/pythia-14m"  # the same kind of model as GPT: it reads left to right
CAPTION_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RESNET_18 = "microsoft/resnet-18"
CLIP = "openai/clip-vit-base-patch32"
REVISIONS = {
    BERT: "86b5e0934494bd15c9632b12f734a8a67f723594",
    GPT: "a70e8b95bd5fac7c27fe3ef3006930da4da37e4d",
    SMALL_BERT: "30b0a37ccaaa32f332884b96992754e246e48c5f",
    SMALL_GPT: "cf967c0a9a04383db6f7b1108d86b2962634b4ac",
    CAPTION_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",  # stored runs name it
    RESNET_18: "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    CLIP: "c237dc49a33fc61debc9276459120b7eac67e7ef",  # the pull request that adds safetensors
}
# The keys of runs and features name GPT's commit above. This public one has the same files.
PUBLIC_COMMITS = {GPT: "1e0d4f3028acbffb47fe933cea64619c5ec1a002"}
# The files that say how a pinned model's input is prepared, where they are not a TOKENIZER's.
TOKENIZER, PROCESSOR = ["tokenizer.json", "tokenizer_config.json"], ["preprocessor_config.json"]
INPUT_FILES = {SMALL_BERT: ["vocab.txt"], RESNET_18: PROCESSOR, CLIP: PROCESSOR}


def revision(name: str, kind: str = "language model") -> str:
    """What identifies a model's weights: its commit on the hub, or a hash of its folder."""
    folder = user_path(name)
    if folder.is_dir():
        return digest([(f.name, file_digest(f)) for f in sorted(folder.iterdir()) if f.is_file()])
    return REVISIONS.get(name) or _latest_commit(name, kind)


@cache
def _latest_commit(name: str, kind: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's client raises many unrelated types
        raise VLNError(f"cannot find the {kind} {name!r}: {error}") from None


def pinned_folder(name: str, weights: bool) -> Path:
    """A pinned model's folder in the hub's cache, with its weights or else its INPUT_FILES.

    Files that are there cost no request. Given a name, transformers would always make one.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    wanted = ["model.safetensors"] if weights else INPUT_FILES.get(name, TOKENIZER)
    files = ["config.json", *wanted]
    public = PUBLIC_COMMITS.get(name, REVISIONS[name])
    for commit in (public, REVISIONS[name]):
        paths = [try_to_load_from_cache(name, file, revision=commit) for file in files]
        if all(isinstance(path, str) for path in paths):
            break
    else:
        paths = [hf_hub_download(name, file, revision=public) for file in files]
    return Path(paths[0]).parent


def pretrained(loader: Any, name: str, weights: bool = False, **options: Any) -> Any:
    """`loader.from_pretrained`, on the very files that `revision` identifies.

    Given no commit, it would take a pull request's weights where the main branch has none.
    """
    folder = _folder(name, weights)
    if folder:
        return loader.from_pretrained(folder, **options)
    return loader.from_pretrained(name, revision=revision(name), **options)


def model_settings(name: str, file: str) -> dict[str, Any]:
    """One of a model's JSON files, or nothing if it has none. This needs no transformers."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = _folder(name, weights=False)
    if folder:
        return read_json(folder / file) if (folder / file).exists() else {}
    try:
        return read_json(Path(hf_hub_download(name, file, revision=revision(name))))
    except RemoteEntryNotFoundError:
        return {}


def _folder(name: str, weights: bool) -> Path | None:
    if user_path(name).is_dir():
        return user_path(name)
    return pinned_folder(name, weights) if name in REVISIONS else None


@contextmanager
def loading(name: str, kind: str = "language model") -> Iterator[None]:
    """Name the model in any error, and leave the run's random numbers alone."""
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except VLNError:
        raise
    except Exception as error:  # transformers and the hub's client raise many unrelated types
        cause = str(error).strip().partition("\n")[0]
        if "use_safetensors" in cause:  # transformers would advise unpickling the other weights
            cause = (
                "its main branch has no safetensors weights. If a pull request adds them, run "
                f"`hf download {name} --revision refs/pr/NUMBER --local-dir DIR`, and give DIR"
            )
        raise VLNError(f"cannot load the {kind} {name!r}: {cause}") from None
