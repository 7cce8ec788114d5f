"""L2STOP (Xiang, Wang and Wang, 2020): its agents, its heads, its settings and its experiments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn

from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent
from vlnlib.models.encoders import ImageEncoder
from vlnlib.models.fast_arc import fastest
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.models.streets import ARC, GA, RCONCAT
from vlnlib.models.twin_arc import TwinARC
from vlnlib.recipes.observations import papers_cnn
from vlnlib.training.build import Parts
from vlnlib.training.config import Config
from vlnlib.training.declarations import Settings
from vlnlib.training.register import (
    register_agent,
    register_experiment,
    register_head,
    register_variant,
)

# The settings that every street agent has under each profile.
SIZES: dict[str, Settings] = {
    "quick": dict(
        dataset="town", observations="panoramas", view_width=32, text_hidden=24, hidden=48,
        word_width=16, updates=120, optimiser="muon", learning_rate=0.03,
    ),
    "study": dict(
        dataset="map2seq-small", observations="places", mirror=True, updates=2800,
        optimiser="muon", learning_rate=0.02, min_count=16, word_dropout=0.1, weight_decay=0.2,
    ),
    "paper": dict(
        dataset="touchdown", observations="resnet", view_width=256, text_hidden=256, hidden=256,
        updates=10_200, batch_size=64, optimiser="adam", learning_rate=2.5e-4,
        schedule="constant", clip=0.0, precision="auto",
    ),
}  # fmt: skip
# The paper's module: two branches, steering at key points alone, λ = 20 and γ = 0.6.
L2STOP: Settings = dict(head="l2stop", key_points=True, stop_weight=20.0, direction_weight=0.6)
# The paper chose λ and γ on its dev split, and so did we on ours. These are used under `study`.
CHOSEN: Settings = dict(stop_weight=5.0, direction_weight=0.8)


@register_head("one-branch", version=1)
def one_branch(width: int, stop_weight: float) -> OneBranch:
    return OneBranch(width, stop_weight)


@register_head("l2stop", version=1)
def two_branches(
    width: int, stop_weight: float, direction_weight: float, stop_threshold: float
) -> L2Stop:
    return L2Stop(width, stop_weight, direction_weight, stop_threshold)


def street_arguments(parts: Parts, encoder: Callable[[Tensor], Any] | None = None) -> Settings:
    """What a `StreetAgent` gets from the run's parts. `encoder` replaces that of the views."""
    text = parts.text()
    module, width = encoder(parts.view) if encoder else parts.vision()
    return dict(
        text=text, vision=module, head=parts.head, view_width=width, max_steps=parts.max_steps
    )


def check_branches(branches: str, head: str) -> None:
    if branches != "shared" and head != "l2stop":
        raise VLNError(f"branches = {branches!r} needs ARC with the L2STOP head")


@register_agent("arc", "streets", version=1, check=check_branches)
def build_arc(parts: Parts, hidden: int, key_points: bool, dropout: float, branches: str) -> Agent:
    arc = fastest(ARC)  # a subclass with the same results

    def one() -> ARC:
        arguments = street_arguments(parts)
        return arc(**arguments, hidden=hidden, key_points=key_points, dropout=dropout)

    return one() if branches == "shared" else TwinARC(one(), one(), branches)


@register_agent("rconcat", "streets", version=1)
def build_rconcat(parts: Parts, hidden: int, key_points: bool, dropout: float) -> Agent:
    return RCONCAT(**street_arguments(parts), hidden=hidden, key_points=key_points, dropout=dropout)


def cnn_of_ga(view: Tensor) -> tuple[nn.Module, int]:
    """GA's own layers for ResNet features. Each convolution is (channels, kernel, stride)."""
    return ImageEncoder(view.shape, ((128, 8, 4), (64, 4, 2)), 64), 64


@register_agent("ga", "streets", version=1)
def build_ga(
    parts: Parts,
    config: Config,
    hidden: int,
    key_points: bool,
    dropout: float,
    arcs_cnn: bool = False,  # read ResNet features with ARC's layers, and not with its own
) -> Agent:
    sees_features = config.source.encoder.function is papers_cnn and not config.blind
    arguments = street_arguments(parts, cnn_of_ga if sees_features and not arcs_cnn else None)
    return GA(**arguments, hidden=hidden, key_points=key_points, dropout=dropout)


# Table 1: three agents, each with the usual head and with L2STOP. An experiment is a name, a label
# and some settings, and `study=` holds those that are for that profile alone.
plain = partial(register_experiment, setting="streets", seeds=5)
with_l2stop = partial(plain, study=CHOSEN, **L2STOP)
plain("arc", "ARC", agent="arc", seeds=10, colour="orange")
with_l2stop("arc-l2stop", "ARC + L2STOP", agent="arc", seeds=10, colour="blue")
plain("rconcat", "RCONCAT", agent="rconcat", colour="sky")
with_l2stop("rconcat-l2stop", "RCONCAT + L2STOP", agent="rconcat", colour="green")
# With the others' weight decay, plain GA learns to tell left from right only in some seeds.
LESS_DECAY: Settings = dict(weight_decay=0.05)
plain("ga", "GA", agent="ga", study=LESS_DECAY, colour="red")
with_l2stop("ga-l2stop", "GA + L2STOP", agent="ga", study=CHOSEN | LESS_DECAY, colour="purple")

# Table 2: each lacks one part of the module
ablation = partial(register_variant, of="arc-l2stop", seeds=5)
ablation("l2stop-one-branch", "one branch", head="one-branch")
ablation("l2stop-no-key-points", "no key points", key_points=False)
ablation("l2stop-no-weighting", "no weighting", stop_weight=1.0)

# Table 4: the two branches share less
ablation("l2stop-separate", "separate", branches="separate")
ablation("l2stop-shared-encoder", "shared encoder", branches="shared-encoder")
ablation("l2stop-shared-decoder", "shared decoder", branches="shared-decoder")

# Our controls
register_variant("l2stop-blind", "blind", "arc-l2stop", blind=True)
register_variant("l2stop-no-instruction", "no instruction", "arc-l2stop", no_instruction=True)

# Table 1 on real Touchdown episodes, by cross-validation. docs/method.md has the plan.
touchdown = partial(register_variant, profile="study", dataset="touchdown-small")
touchdown("touchdown-arc", "ARC on Touchdown", "arc")
touchdown("touchdown-arc-l2stop", "ARC + L2STOP on Touchdown", "arc-l2stop")
touchdown("touchdown-random", "Random on Touchdown", "street-random", colour="grey")
