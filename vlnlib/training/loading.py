"""From a checkpoint to an agent that can follow instructions. No training data is needed."""

from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from vlnlib.datasets import Episode, load_dataset
from vlnlib.errors import MissingData, VLNError
from vlnlib.files import user_path
from vlnlib.models.encoders import Whitening
from vlnlib.models.language_model import MAX_TOKENS, TunedModel
from vlnlib.training.build import build_env, build_navigator, vocabulary_class
from vlnlib.training.checkpoint import WEIGHTS, Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.navigator import Navigator
from vlnlib.training.readers import FrozenReader, Reader, TuningReader


def restore_navigator(saved: Checkpoint, config: Config, device: torch.device) -> Navigator:
    """The saved agent, in the data set that `config` names."""
    dataset = load_dataset(config.dataset)
    episodes: list[Episode] = []  # a street environment has to know where episodes may start
    for split in dataset.splits:
        with suppress(MissingData):
            episodes += dataset.episodes(split)
    env = build_env(config, dataset, episodes, device, saved_views(saved, device))
    example = (episodes or dataset.episodes(config.splits[1]))[0]  # with no split, this raises
    navigator = build_navigator(config, env, saved_reader(saved, device), example, device)
    if saved.is_tuned:
        make_tunable(navigator, config.tuned_layers, device)
    load_weights(navigator, saved)
    return navigator


def first_weights(config: Config) -> Checkpoint:
    """The weights that `start_from` names. The new run also takes over their vocabulary."""
    saved = Checkpoint.load(weights_in(config.start_from))
    fitted = sorted({"min_count", "word_width", "view_width"} & config.reads())
    if config.kind.vocabulary:
        fitted += config.kind.vocabulary.settings
    for name in ("agent", "encoder", "observations", "whiten", "no_instruction", *fitted):
        theirs, ours = ((config.defaults | dict(x))[name] for x in (saved.config, config))
        if theirs != ours:
            raise VLNError(
                f"start_from = {config.start_from}: that run has {name} = {theirs!r}, and this one "
                f"has {ours!r}"
            )
    return saved


def weights_in(folder: str) -> Path:
    path = user_path(folder) / WEIGHTS
    if not path.is_file():
        raise VLNError(f"start_from = {folder}: that is not the folder of a run with its {WEIGHTS}")
    return path


def saved_reader(saved: Checkpoint, device: torch.device) -> Reader:
    vocabulary = vocabulary_class(saved.config)
    if vocabulary:
        return vocabulary(saved.vocabulary)
    whitening = Whitening(**saved.part("whitening")) if saved.config.whiten else None
    limit = saved.progress.get("max_tokens", MAX_TOKENS)
    return FrozenReader(saved.config.encoder, whitening, device, limit)


def saved_views(saved: Checkpoint, device: torch.device) -> dict[str, Tensor]:
    """What the run's source of observations fitted to its training data."""
    kept, config = saved.part("views"), saved.config
    if not kept and config.observations == "captions":  # some stored runs lack it
        build_env(config, load_dataset(config.dataset), [], device, kept)
    return kept


def make_tunable(navigator: Navigator, layers: int, device: torch.device) -> TunedModel:
    """Put the language model itself into the agent, in place of its cached vectors."""
    frozen = navigator.reader
    assert isinstance(frozen, FrozenReader)
    model = TunedModel(frozen.model, layers, frozen.whitening).to(device)
    model.word_dropout = navigator.agent.get_submodule("text.embed")
    navigator.agent.set_submodule("text.embed", model)
    navigator.reader = TuningReader(frozen, layers)
    return model


def load_weights(navigator: Navigator, saved: Checkpoint) -> None:
    try:
        navigator.agent.load_state_dict(saved.part("agent"), strict=True)
    except RuntimeError as error:
        problem = str(error).split("\n")[1].strip()  # the first of its list
        raise VLNError(f"the saved weights do not fit this agent: {problem:.300}") from None
