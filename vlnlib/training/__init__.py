"""From instructions and an environment to a trained agent: the losses, the loop and its config."""

from vlnlib.training.batches import Batch, BatchOrder
from vlnlib.training.build import Parts, as_it_is, build_env, one_layer
from vlnlib.training.captions import caption_word_views
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.declarations import Settings
from vlnlib.training.device import no_denormals
from vlnlib.training.loop import Trainer
from vlnlib.training.navigator import Navigator, check_numbers
from vlnlib.training.optimisers import Muon, one_cycle
from vlnlib.training.readers import Vocabulary
from vlnlib.training.register import (
    register_agent,
    register_experiment,
    register_head,
    register_observations,
    register_speaker,
    register_variant,
)
from vlnlib.training.rollout import (
    decide,
    map_tensors,
    pad_tokens,
    read,
    roll_out,
    sampled_steps,
    sampling_loss,
    select,
    stochastic_sampling,
    teacher_forcing_loss,
)

__all__ = [
    "Batch", "BatchOrder", "Checkpoint", "Config", "Muon", "Navigator", "Parts", "Settings",
    "Trainer", "Vocabulary", "as_it_is", "build_env", "caption_word_views", "check_numbers",
    "decide", "map_tensors", "no_denormals", "one_cycle", "one_layer", "pad_tokens", "read",
    "register_agent", "register_experiment", "register_head", "register_observations",
    "register_speaker", "register_variant", "roll_out", "sampled_steps", "sampling_loss", "select",
    "stochastic_sampling", "teacher_forcing_loss",
]  # fmt: skip
