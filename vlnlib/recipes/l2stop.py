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
        dataset="map2seq-small", observations="places", mirror=True, updates=1400,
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


def variant(name: str, label: str, **changes: Any) -> None:
    """Declare ARC + L2STOP with something changed."""
    register_experiment(name, label, "streets", agent="arc", **L2STOP | changes)


# Table 1, and the same with twice the updates
plain, long = (partial(register_experiment, setting="streets", budget=b) for b in (1, 2))
plain("ga", "GA", agent="ga")
plain("ga-l2stop", "GA + L2STOP", agent="ga", **L2STOP)
plain("rconcat", "RCONCAT", agent="rconcat", seeds=5)
plain("rconcat-l2stop", "RCONCAT + L2STOP", agent="rconcat", seeds=5, **L2STOP)
plain("arc", "ARC", agent="arc", seeds=5)
plain("arc-l2stop", "ARC + L2STOP", agent="arc", seeds=5, **L2STOP)
long("ga-long", "GA, twice as long", agent="ga")
long("ga-l2stop-long", "GA + L2STOP, twice as long", agent="ga", **L2STOP)
long("rconcat-long", "RCONCAT, twice as long", agent="rconcat")
long("rconcat-l2stop-long", "RCONCAT + L2STOP, twice as long", agent="rconcat", **L2STOP)
long("arc-long", "ARC, twice as long", agent="arc")
long("arc-l2stop-long", "ARC + L2STOP, twice as long", agent="arc", **L2STOP)

# The same length with AdamW in place of Muon, to see whether the optimiser changes the verdict
adamw = partial(long, profile="study", agent="arc", optimiser="adamw", learning_rate=0.009)
adamw("arc-adamw", "ARC, AdamW")
adamw("arc-l2stop-adamw", "ARC + L2STOP, AdamW", **L2STOP)

# Table 1 with four times the updates, five seeds, and settings that docs/method.md chose on dev
full = partial(register_experiment, setting="streets", budget=4, seeds=5, profile="study")
TUNED: Settings = L2STOP | dict(stop_weight=5.0, direction_weight=0.8)
full("arc-full", "ARC, tuned", agent="arc", dropout=0.2, learning_rate=0.01)
full("arc-l2stop-full", "ARC + L2STOP as published", agent="arc", **L2STOP)
full("arc-l2stop-tuned", "ARC + L2STOP, tuned", agent="arc", **TUNED)
older = partial(full, seeds=0)  # the two older agents get the same settings, and three seeds
older("rconcat-full", "RCONCAT, tuned", agent="rconcat", dropout=0.2, learning_rate=0.01)
older("rconcat-l2stop-tuned", "RCONCAT + L2STOP, tuned", agent="rconcat", **TUNED)
older("ga-full", "GA, tuned", agent="ga", dropout=0.2, learning_rate=0.01)
older("ga-l2stop-tuned", "GA + L2STOP, tuned", agent="ga", **TUNED)
TRAINED_LONG = [name for name in EXPERIMENTS if EXPERIMENTS[name].budget == 4]

# Table 1 on real Touchdown episodes, by cross-validation. docs/method.md has the plan.
touchdown = partial(long, profile="study", dataset="touchdown-small", dropout=0.2)
touchdown("touchdown-ga", "GA on Touchdown", agent="ga", learning_rate=0.01)
touchdown("touchdown-ga-l2stop", "GA + tuned L2STOP on Touchdown", agent="ga", **TUNED)
touchdown("touchdown-rconcat", "RCONCAT on Touchdown", agent="rconcat", learning_rate=0.01)
touchdown(
    "touchdown-rconcat-l2stop", "RCONCAT + tuned L2STOP on Touchdown", agent="rconcat", **TUNED
)
touchdown("touchdown-arc", "ARC on Touchdown", agent="arc", learning_rate=0.01)
touchdown("touchdown-arc-l2stop", "ARC + L2STOP on Touchdown", agent="arc", **L2STOP)
touchdown("touchdown-arc-tuned", "ARC + tuned L2STOP on Touchdown", agent="arc", **TUNED)
ON_TOUCHDOWN = [name for name in EXPERIMENTS if name.startswith("touchdown-")]
touchdown("touchdown-random", "Random on Touchdown", agent="random")

# When does it help? Generated episodes, whose routes are even or varied in length, and whose last
# landmark can be seen always or half of the time.
for name, (lengths, reliability) in TEMPLATED.items():
    about = f"{lengths[0]} to {lengths[-1]} nodes, {reliability:.0%} of landmarks"
    templates = partial(plain, budget=0.75, profile="study", agent="arc", dataset=name)
    templates(name, f"ARC, {about}")
    templates(f"{name}-l2stop", f"ARC + L2STOP, {about}", **L2STOP)

# Table 2: each lacks one part of the module
variant("l2stop-one-branch", "one branch", head="one-branch", seeds=5)
variant("l2stop-no-key-points", "no key points", key_points=False, seeds=5)
variant("l2stop-no-weighting", "no weighting", stop_weight=1.0)

# Table 4: the two branches share less
variant("l2stop-separate", "separate", branches="separate")
variant("l2stop-shared-encoder", "shared encoder", branches="shared-encoder")
variant("l2stop-shared-decoder", "shared decoder", branches="shared-decoder")

# Figure 5: the weights γ and λ
variant("l2stop-gamma-0.1", "γ = 0.1", direction_weight=0.1, seeds=1)
variant("l2stop-gamma-0.3", "γ = 0.3", direction_weight=0.3, seeds=1)
variant("l2stop-gamma-0.8", "γ = 0.8", direction_weight=0.8, seeds=5)
variant("l2stop-gamma-0.95", "γ = 0.95", direction_weight=0.95, seeds=1)
variant("l2stop-lambda-5", "λ = 5", stop_weight=5.0, seeds=1)
variant("l2stop-lambda-40", "λ = 40", stop_weight=40.0, seeds=1)
variant("l2stop-lambda-80", "λ = 80", stop_weight=80.0)

# Our controls
variant("l2stop-blind", "blind", blind=True)
variant("l2stop-no-instruction", "no instruction", no_instruction=True)
