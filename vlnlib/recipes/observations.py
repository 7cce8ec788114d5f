"""What agents see, and the layers that turn each kind of view into a vector."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset
from vlnlib.datasets.r2r import SECTORS
from vlnlib.envs import StreetEnv
from vlnlib.envs.street_views import PanoramaViews, PlaceViews
from vlnlib.envs.streets import Views
from vlnlib.models.encoders import ImageEncoder
from vlnlib.models.hub import CAPTION_MODEL, revision
from vlnlib.training.build import as_it_is, one_layer
from vlnlib.training.captions import CaptionsOnDemand, caption_views, caption_word_views
from vlnlib.training.register import register_observations

PICTURES = "rendered panoramas"
EXITS = "the graph's geometry alone"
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


@rooms("exits", about=EXITS, encoder=as_it_is)
def room_exits(dataset: Dataset) -> Tensor:
    """For buildings without captions or pictures: an empty view. The exits' angles remain."""
    return torch.zeros(len(dataset.graph), 1, 1)


@rooms(
    "caption-words",
    about="the words of captions in place of images",
    encoder=as_it_is,
    needs="captions",
)
def caption_words(dataset: Dataset, view_width: int, kept: dict[str, Tensor]) -> Tensor:
    return caption_word_views(dataset, view_width, kept)
