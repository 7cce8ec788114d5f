"""What agents see, and the layers that turn each kind of view into a vector."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset
from vlnlib.datasets.image_features import (
    RESNET_WIDTH,
    checksum,
    map_heading,
    papers_features,
    room_panoramas,
    street_maps,
)
from vlnlib.datasets.r2r import SECTORS
from vlnlib.envs import StreetEnv
from vlnlib.envs.street_views import FeatureViews, PanoramaViews, PlaceViews
from vlnlib.envs.streets import Views
from vlnlib.models.encoders import ImageEncoder
from vlnlib.models.hub import CAPTION_MODEL, revision
from vlnlib.training.build import as_it_is, one_layer
from vlnlib.training.captions import CaptionsOnDemand, caption_views
from vlnlib.training.declarations import Builder, Settings, register_observations

PICTURES, RESNET, EXITS = "rendered panoramas", "ResNet features", "the graph's geometry alone"
streets = partial(register_observations, setting="streets", version=1)
rooms = partial(register_observations, setting="rooms", version=1)


def small_cnn(view: Tensor, view_width: int) -> tuple[nn.Module, int]:
    """Each convolution is given as (channels, kernel, stride)."""
    return ImageEncoder(view.shape, ((16, 4, 4), (32, 2, 1)), view_width), view_width


def papers_cnn(view: Tensor, view_width: int) -> tuple[nn.Module, int]:
    return ImageEncoder(view.shape, ((32, 8, 4), (64, 4, 4)), view_width), view_width


@streets(
    "places", about="symbolic map observations", encoder=one_layer, needs="places", mirrors=True
)
def places(dataset: Dataset, env: StreetEnv) -> Views:
    return PlaceViews(dataset, env)


@streets("panoramas", about=PICTURES, encoder=small_cnn, needs="panoramas", mirrors=True)
def street_pictures(dataset: Dataset, env: StreetEnv) -> Views:
    return PanoramaViews(dataset, env)


def street_inputs(blind: bool, feature_heading: str = "") -> Settings:
    """Maps that don't say which way they face are refused here, so no run on a guess is reused."""
    path = papers_features("streets")
    if not blind:
        map_heading(path, feature_heading)
    return {"image_features": checksum(path)}


@streets(
    "resnet",
    about=RESNET,
    encoder=papers_cnn,
    needs="resnet",
    chosen_inputs=Builder(street_inputs, 0),
)
def street_features(dataset: Dataset, env: StreetEnv, feature_heading: str = "") -> Views:
    maps = street_maps(papers_features("streets"), dataset.graph, feature_heading)
    return FeatureViews(dataset, env, maps)


@streets("exits", about=EXITS, encoder=one_layer, mirrors=True)
def street_exits(dataset: Dataset, env: StreetEnv) -> Views:
    """For a map without places: the exits, and the junctions ahead."""
    return PlaceViews(replace(dataset, places=list), env)


@rooms(
    "captions",
    about="captions in place of images",
    encoder=as_it_is,
    needs="captions",
    inputs=lambda: {"caption_model": revision(CAPTION_MODEL)},
)
def captions(
    dataset: Dataset, view_width: int, device: torch.device, kept: dict[str, Tensor]
) -> Tensor | CaptionsOnDemand:
    return caption_views(dataset, view_width, device, kept)


@rooms("panoramas", about=PICTURES, encoder=small_cnn, needs="panoramas")
def room_pictures(dataset: Dataset) -> Tensor:
    """[N, 8, 3, height, width] each panorama, cut into sectors of which the first faces north."""
    pictures = torch.from_numpy(dataset.panoramas) / 127.5 - 1
    centred = pictures.roll(pictures.shape[-1] // SECTORS // 2, -1)
    return torch.stack(centred.chunk(SECTORS, -1), 1)


@rooms(
    "resnet",
    about=RESNET,
    encoder=as_it_is,
    needs="resnet",
    rings=3,
    inputs=lambda: {"image_features": checksum(papers_features("rooms"))},
)
def room_features(dataset: Dataset) -> Tensor:
    path = papers_features("rooms")
    return torch.from_numpy(room_panoramas(path, dataset.graph, RESNET_WIDTH, whole=True))


@rooms("exits", about=EXITS, encoder=as_it_is)
def room_exits(dataset: Dataset) -> Tensor:
    """For buildings without captions or pictures: an empty view. The exits' angles remain."""
    return torch.zeros(len(dataset.graph), 1, 1)
