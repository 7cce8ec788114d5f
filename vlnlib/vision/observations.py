"""What agents see of real pictures: a file of features, your photographs, or a paper's ResNet."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from vlnlib.datasets import Dataset, load_dataset
from vlnlib.edits import edits_behind
from vlnlib.envs import FeatureViews, StreetEnv, Views
from vlnlib.errors import VLNError
from vlnlib.files import cache_root, digest
from vlnlib.models import RESNET_18, revision
from vlnlib.recipes import papers_cnn
from vlnlib.training import Settings, as_it_is, register_observations
from vlnlib.vision.backbone import edition
from vlnlib.vision.extraction import Recipe, extract, fingerprint
from vlnlib.vision.image_features import (
    RESNET_WIDTH,
    checksum,
    given_features,
    map_heading,
    papers_features,
    room_panoramas,
    street_maps,
)
from vlnlib.vision.photographs import Photographs, photographs_of

streets = partial(register_observations, setting="streets", version=1)
rooms = partial(register_observations, setting="rooms", version=1)


def file_inputs(image_features: str = "") -> Settings:
    return {"image_features": checksum(given_features(image_features))}


def file_label(image_features: str = "") -> str:
    return f"image features from {Path(image_features).name}"


from_a_file: Settings = dict(about=file_label, inputs=file_inputs)


@rooms("image-features", encoder=as_it_is, rings=3, **from_a_file)
def room_file(dataset: Dataset, image_features: str = "", feature_width: int = 0) -> Tensor:
    path = given_features(image_features)
    return torch.from_numpy(room_panoramas(path, dataset.graph, feature_width))


@streets("image-features", encoder=papers_cnn, **from_a_file)
def street_file(
    dataset: Dataset, env: StreetEnv, image_features: str = "", feature_heading: str = ""
) -> Views:
    maps = street_maps(given_features(image_features), dataset.graph, feature_heading)
    return FeatureViews(dataset, env, maps)


def photograph_inputs(dataset: str, backbone: str = RESNET_18) -> Settings:
    marks = {name: fingerprint(one) for name, one in _photographs(load_dataset(dataset)).items()}
    commit = revision(backbone, "backbone")
    return {"photographs": digest(marks), "backbone": commit} | edition(backbone)


def photograph_label(backbone: str = RESNET_18) -> str:
    return f"{Path(backbone).name} features of photographs"


from_photographs: Settings = dict(about=photograph_label, inputs=photograph_inputs)


@rooms("photographs", encoder=as_it_is, rings=3, **from_photographs)
def room_photographs(
    dataset: Dataset, device: torch.device, backbone: str = RESNET_18, view_height: int = 0
) -> Tensor:
    path = _features(dataset, Recipe(backbone, False, view_height), device)
    return torch.from_numpy(room_panoramas(path, dataset.graph))


@streets("photographs", encoder=papers_cnn, **from_photographs)
def street_photographs(
    dataset: Dataset,
    env: StreetEnv,
    device: torch.device,
    backbone: str = RESNET_18,
    view_height: int = 0,
) -> Views:
    path = _features(dataset, Recipe(backbone, True, view_height), device)
    return FeatureViews(dataset, env, street_maps(path, dataset.graph, ""))


def _features(dataset: Dataset, recipe: Recipe, device: torch.device) -> Path:
    """A file in the cache. Only new or changed photographs go through the backbone."""
    photographs = _photographs(dataset)
    folder = photographs[dataset.graph.ids[0]].files[0].parent
    key = digest([recipe.stamp(), dataset.name, str(folder), *edits_behind(extract).items()])
    path = cache_root() / "features" / f"photographs-{key[:24]}.hdf5"
    extract(photographs, path, recipe, device, in_cache=True)
    return path


def _photographs(dataset: Dataset) -> Photographs:
    if missing := set(dataset.graph.ids) - photographs_of(dataset).keys():
        raise VLNError(
            f"observations = 'photographs' needs a picture of every node, and {dataset.name} lacks "
            f"{len(missing):,} of {len(dataset.graph):,}, such as {min(missing)}"
        )
    return photographs_of(dataset)


def street_inputs(blind: bool, feature_heading: str = "") -> Settings:
    """Maps that don't say which way they face are refused here, so no run on a guess is reused."""
    path = papers_features("streets")
    if not blind:
        map_heading(path, feature_heading)
    return {"image_features": checksum(path)}


@streets(
    "resnet",
    about="ResNet features",
    encoder=papers_cnn,
    needs="resnet",
    inputs=street_inputs,
)
def street_features(dataset: Dataset, env: StreetEnv, feature_heading: str = "") -> Views:
    maps = street_maps(papers_features("streets"), dataset.graph, feature_heading)
    return FeatureViews(dataset, env, maps)


@rooms(
    "resnet",
    about="ResNet features",
    encoder=as_it_is,
    needs="resnet",
    rings=3,
    inputs=lambda: {"image_features": checksum(papers_features("rooms"))},
)
def room_features(dataset: Dataset) -> Tensor:
    path = papers_features("rooms")
    return torch.from_numpy(room_panoramas(path, dataset.graph, RESNET_WIDTH, whole=True))
