"""L2STOP (Xiang, Wang and Wang, 2020): its agents, its heads, its settings and its experiments."""

from functools import partial
from typing import Any

from torch import Tensor, nn

from vlnlib.datasets.catalogue import TEMPLATED
from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent
from vlnlib.models.arc import ARC
from vlnlib.models.encoders import ImageEncoder
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.models.street_agent import StreetOptions
from vlnlib.models.touchdown import GA, RCONCAT
from vlnlib.models.twin_arc import TwinARC
from vlnlib.training.build import Parts
from vlnlib.training.declarations import (
    EXPERIMENTS,
    Builder,
    Settings,
    register_agent,
    register_experiment,
    register_head,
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


@register_head("one-branch", version=1)
def one_branch(width: int, stop_weight: float) -> OneBranch:
    return OneBranch(width, stop_weight)


@register_head("l2stop", version=1)
def l2stop(
    width: int, stop_weight: float, direction_weight: float, stop_threshold: float
) -> L2Stop:
    return L2Stop(width, stop_weight, direction_weight, stop_threshold)


def street_layers(
    parts: Parts, hidden: int, key_points: bool, dropout: float, encoder: Any = None
) -> tuple[Any, nn.Module, StreetOptions]:
    """The arguments that every street agent takes: its two encoders, and its options."""
    text, (vision, width) = parts.text(), encoder(parts.view) if encoder else parts.vision()
    options = StreetOptions(parts.head, width, hidden, parts.max_steps, key_points, dropout)
    return text, vision, options


def check_branches(branches: str, head: str) -> None:
    if branches != "shared" and head != "l2stop":
        raise VLNError(f"branches = {branches!r} needs ARC with the L2STOP head")


@register_agent("arc", "streets", version=1, check=Builder(check_branches, 0))
def arc(parts: Parts, hidden: int, key_points: bool, dropout: float, branches: str) -> Agent:
    first = ARC(*street_layers(parts, hidden, key_points, dropout))
    if branches == "shared":
        return first
    return TwinARC(first, ARC(*street_layers(parts, hidden, key_points, dropout)), branches)


@register_agent("rconcat", "streets", version=1)
def rconcat(parts: Parts, hidden: int, key_points: bool, dropout: float) -> Agent:
    return RCONCAT(*street_layers(parts, hidden, key_points, dropout))


@register_agent("ga", "streets", version=1)
def ga(
    parts: Parts,
    hidden: int,
    key_points: bool,
    dropout: float,
    observations: str,
    arcs_cnn: bool = False,  # read ResNet features with ARC's layers, and not with its own
) -> Agent:
    def own_cnn(view: Tensor) -> tuple[nn.Module, int]:
        """GA has its own layers for ResNet features: (channels, kernel, stride) of each."""
        return ImageEncoder(view.shape, ((128, 8, 4), (64, 4, 2)), 64), 64

    maps = observations in ("resnet", "image-features", "photographs", "drawn")
    encoder = own_cnn if maps and parts.view.ndim == 3 and not arcs_cnn else None
    return GA(*street_layers(parts, hidden, key_points, dropout, encoder))


def with_l2stop(name: str, label: str, **changes: Any) -> None:
    """Declare a street agent with the L2STOP module, which is ARC unless that is changed."""
    chosen = {setting: value for setting, value in CHOSEN.items() if setting not in changes}
    settings = dict(agent="arc") | L2STOP | changes
    register_experiment(name, label, "streets", study=chosen, **settings)


variant = with_l2stop
CHOSEN: Settings = dict(stop_weight=5.0, direction_weight=0.8)
register_experiment("arc", "ARC", "streets", agent="arc", seeds=10)
with_l2stop("arc-l2stop", "ARC + L2STOP", seeds=10)
register_experiment("rconcat", "RCONCAT", "streets", agent="rconcat", seeds=5)
with_l2stop("rconcat-l2stop", "RCONCAT + L2STOP", agent="rconcat", seeds=5)
register_experiment("ga", "GA", "streets", agent="ga", seeds=5)
with_l2stop("ga-l2stop", "GA + L2STOP", agent="ga", seeds=5)
with_l2stop("l2stop-one-branch", "one branch", head="one-branch", seeds=5)
with_l2stop("l2stop-no-key-points", "no key points", key_points=False, seeds=5)
with_l2stop("l2stop-no-weighting", "no weighting", stop_weight=1.0, seeds=5)
with_l2stop("l2stop-separate", "separate", branches="separate", seeds=5)
with_l2stop("l2stop-shared-encoder", "shared encoder", branches="shared-encoder", seeds=5)
with_l2stop("l2stop-shared-decoder", "shared decoder", branches="shared-decoder", seeds=5)
with_l2stop("l2stop-blind", "blind", blind=True)
with_l2stop("l2stop-no-instruction", "no instruction", no_instruction=True)
