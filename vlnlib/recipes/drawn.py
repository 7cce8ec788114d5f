"""Both agents on ResNet features of the drawn worlds, beside symbols and beside no sight at all."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from vlnlib.datasets import Dataset
from vlnlib.envs import StreetEnv
from vlnlib.envs.street_views import FeatureViews
from vlnlib.envs.streets import Views
from vlnlib.models.hub import SMALL_BERT
from vlnlib.recipes import l2stop, press
from vlnlib.recipes.observations import papers_cnn
from vlnlib.scenes import features
from vlnlib.training.build import as_it_is
from vlnlib.training.declarations import Builder, Settings, register_observations

# A run's key holds the pictures' version and the backbone's name. The pixels and features would
# not do, because fonts and rounding differ a little between machines.
drawn = partial(
    register_observations,
    "drawn",
    about="ResNet-18 features of drawn panoramas",
    needs="panoramas",
    version=features.VERSION,
    inputs=lambda: {"backbone": features.BACKBONE},
)


def cnn_input(agent: str, blind: bool) -> Settings:
    """Keeps apart the stored runs in which GA was given ARC's CNN."""
    return {"cnn": "chosen by arcs_cnn"} if agent == "ga" and not blind else {}


@drawn("streets", encoder=papers_cnn, chosen_inputs=Builder(cnn_input, 0))
def drawn_streets(dataset: Dataset, env: StreetEnv, kept: dict[str, Tensor]) -> Views:
    if _is_new(kept):
        features.all_features(dataset)
    return FeatureViews(
        dataset, env, lambda node: (features.node_features(dataset, node), features.MIDDLE)
    )


@drawn("rooms", encoder=as_it_is, rings=3)
def drawn_rooms(dataset: Dataset, kept: dict[str, Tensor]) -> Tensor | features.FeaturesOnDemand:
    if _is_new(kept):
        return torch.from_numpy(features.all_features(dataset))
    return features.FeaturesOnDemand(dataset)


def _is_new(kept: dict[str, Tensor]) -> bool:
    """A new run encodes the whole world before it starts. A stored agent, which comes with this
    mark, needs only the nodes that it walks to."""
    new, kept["drawn"] = not kept, torch.ones(1)
    return new


# The three arms of each agent share these settings, and take the others from `study`.
TOWN: Settings = dict(
    dataset="town", view_width=48, word_width=16, text_hidden=24, hidden=48, updates=400,
    batch_size=32, learning_rate=0.02, weight_decay=0.1, mirror=False, min_count=3,
    word_dropout=0.0,
)  # fmt: skip
HOUSES: Settings = dict(
    dataset="houses", encoder=SMALL_BERT, view_width=8, word_width=48,
    text_hidden=32, hidden=64, updates=600, batch_size=32, learning_rate=0.01, weight_decay=0.1,
    dropout=0.1,
)  # fmt: skip


def arms(variant: Any, world: str, agent: str, settings: Settings, symbols: str) -> None:
    variant = partial(variant, profile="study")
    variant(f"{world}-pixels", f"{agent}, pixels", **settings, observations="drawn")
    variant(f"{world}-symbols", f"{agent}, symbols", **settings, observations=symbols)
    variant(f"{world}-blind", f"{agent}, blind", **settings, observations="drawn", blind=True)


arms(l2stop.variant, "town", "ARC + L2STOP", TOWN, symbols="places")
arms(press.variant, "houses", "PRESS", HOUSES, symbols="captions")
