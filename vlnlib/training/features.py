"""Frozen language-model vectors: computed once, kept on disk, memory-mapped."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from vlnlib.edits import edits_behind
from vlnlib.files import cache_root, digest, write_atomically
from vlnlib.models.hub import revision
from vlnlib.models.language_model import MAX_TOKENS, LanguageModel
from vlnlib.progress import progress
from vlnlib.training.device import bfloat16_is_faster

FORMAT = 1
SHARD = 1024  # texts per file: the most that an interruption can lose
LARGE = 768  # the width of BERT and GPT, from which a model runs in bfloat16 where that is faster


def frozen_vectors(
    model: str,
    texts: Sequence[str],
    pooled: bool = False,
    device: torch.device | str = "cpu",
    skip: int = 0,
    limit: int = MAX_TOKENS,
) -> list[Tensor]:
    """Per text, a float16 view into the cache: [tokens, width], or their mean [1, width].

    They come from below the model's top `skip` layers. A text is cut after `limit` tokens.
    """
    shards = _shards(model, texts, pooled, skip, limit)
    language_model = cache(lambda: LanguageModel(model, device, limit))
    vectors: dict[str, Tensor] = {}
    with progress(total=len(shards), desc=f"features from {model}", delay=5) as bar:
        # First skip what another process is computing, so that the two share the work; then wait.
        for timeout in (0, -1):
            for path, shard in list(shards.items()):
                compute = partial(_compute, shard, pooled, skip, language_model)
                found = _read(path) or _fill(path, compute, timeout)
                if found:
                    vectors.update(zip(shards.pop(path), found, strict=True))
                    bar.update()
    return [vectors[text] for text in texts]


def is_cached(model: str, texts: Sequence[str], pooled: bool = False) -> bool:
    """Whether `frozen_vectors` has these texts without running the model."""
    return all(path.exists() for path in _shards(model, texts, pooled, 0, MAX_TOKENS))


def _shards(
    model: str, texts: Sequence[str], pooled: bool, skip: int, limit: int
) -> dict[Path, list[str]]:
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    source = [FORMAT, model, revision(model), limit, pooled]
    if skip:
        source.append(skip)
    source += edits_behind(_compute, LanguageModel).items()
    shards = [distinct[i : i + SHARD] for i in range(0, len(distinct), SHARD)]
    folder = cache_root() / "features"
    return {folder / f"{digest([source, shard])[:24]}.safetensors": shard for shard in shards}


def _checksum(path: Path, vectors: Tensor, lengths: Tensor) -> int:
    """Covers the file's name too, so that another shard's content does not pass for this one's."""
    start = zlib.crc32(lengths.numpy().data, zlib.crc32(path.name.encode()))
    return zlib.crc32(vectors.numpy().data, start)


def _read(path: Path) -> list[Tensor]:
    """The shard's vectors, or nothing if it is absent or damaged."""
    if not path.exists():
        return []
    try:
        shard = load_file(path)
        if _checksum(path, shard["vectors"], shard["lengths"]) == shard["checksum"].item():
            return list(shard["vectors"].split(shard["lengths"].tolist()))
    except (SafetensorError, KeyError):
        pass
    return []


def _fill(path: Path, compute: Callable[[], list[Tensor]], timeout: float) -> list[Tensor]:
    """Compute and store a shard. Returns nothing if another process holds it past `timeout`."""
    try:
        lock = FileLock(path.with_suffix(".lock")).acquire(timeout)
    except Timeout:
        return []
    except OSError as error:
        reason = f"cannot write to {path.parent} ({error.strerror})"
        warnings.warn(f"{reason}, so the features it lacks are computed each time", stacklevel=2)
        return compute()
    with lock:
        found = _read(path)
        if found:  # another process has just stored it
            return found
        if path.exists():
            warnings.warn(f"{path} is damaged; computing it again", stacklevel=2)
        rows = compute()
        vectors, lengths = torch.cat(rows), torch.tensor([len(row) for row in rows])
        checksum = torch.tensor(_checksum(path, vectors, lengths))
        write_atomically(path, save({"vectors": vectors, "lengths": lengths, "checksum": checksum}))
    return _read(path)


def _compute(
    texts: list[str], pooled: bool, skip: int, language_model: Callable[[], LanguageModel]
) -> list[Tensor]:
    model = language_model().model
    width = model.get_input_embeddings().weight.shape[1]
    # bfloat16 keeps the vectors' directions to a mean cosine of over 0.999.
    fast = width >= LARGE and bfloat16_is_faster((128, width, width), model.device)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=fast):
        rows = language_model().embed(texts, skip)
    return [(row.mean(0, keepdim=True) if pooled else row).half() for row in rows]
