"""Checkpoints: one safetensors file with the weights, the config and the vocabulary."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from vlnlib.errors import VLNError
from vlnlib.files import write_atomically
from vlnlib.training.config import Config
from vlnlib.training.navigator import Navigator
from vlnlib.training.readers import FrozenReader, Vocabulary

FORMAT = 1
WEIGHTS = "weights.safetensors"  # the name of a finished run's checkpoint


@dataclass
class Checkpoint:
    config: Config
    tensors: dict[str, Tensor]  # named agent.*, whitening.*, views.* and optimiser.*
    vocabulary: list[str]  # empty with a pretrained encoder, which brings its own
    progress: dict[str, Any]  # what the training loop needs to go on

    @classmethod
    def of(cls, config: Config, navigator: Navigator, progress: dict[str, Any]) -> "Checkpoint":
        tensors = {f"agent.{name}": x for name, x in navigator.agent.state_dict().items()}
        reader = navigator.reader
        if isinstance(reader, FrozenReader) and reader.whitening is not None:
            tensors |= {f"whitening.{name}": x for name, x in reader.whitening._asdict().items()}
        if isinstance(reader, FrozenReader):
            progress = progress | {"max_tokens": reader.limit}
        return cls(
            config, tensors, reader.words if isinstance(reader, Vocabulary) else [], progress
        )

    def part(self, prefix: str) -> dict[str, Tensor]:
        named = self.tensors.items()
        return {k.removeprefix(f"{prefix}."): x for k, x in named if k.startswith(f"{prefix}.")}

    @property
    def is_tuned(self) -> bool:
        """Whether training has reached the stage in which the language model learns."""
        return bool(self.progress["done"] > self.config.frozen_updates)

    def save(self, path: Path) -> None:
        tensors = {name: x.detach().cpu().contiguous().clone() for name, x in self.tensors.items()}
        about = json.dumps(
            {
                "config": self.config.model_dump(),
                "vocabulary": self.vocabulary,
                "progress": self.progress,
            }
        )
        metadata = {"format": str(FORMAT), "about": about, "checksum": _checksum(about, tensors)}
        write_atomically(path, save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            metadata, tensors = read_tensors(path)
            if metadata["format"] != str(FORMAT):
                raise VLNError(
                    f"{path} has format {metadata['format']}, which needs a newer vlnlib"
                )
            if metadata["checksum"] != _checksum(metadata["about"], tensors):
                raise ValueError("its checksum does not match")
        except (SafetensorError, OSError, KeyError, ValueError) as error:
            raise VLNError(f"{path} is damaged ({error}). Use --retrain to train again") from None
        about = json.loads(metadata["about"])
        return cls(Config.stored(about["config"]), tensors, about["vocabulary"], about["progress"])


def read_tensors(path: Path) -> tuple[dict[str, str], dict[str, Tensor]]:
    """A safetensors file's metadata and tensors.

    The file is read once. `safe_open` opens it twice, so a run that saves in between would give it
    the metadata of one checkpoint and the tensors of the next.
    """
    content = path.read_bytes()
    tensors = {name: x.clone() for name, x in load(content).items()}
    header = content[8 : 8 + int.from_bytes(content[:8], "little")]
    return json.loads(header).get("__metadata__", {}), tensors


def _checksum(about: str, tensors: dict[str, Tensor]) -> str:
    checksum = hashlib.sha256(about.encode())
    for name in sorted(tensors):
        checksum.update(name.encode() + tensors[name].numpy().tobytes())
    return checksum.hexdigest()
