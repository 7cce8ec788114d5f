"""Choosing the solids around a node, and drawing them."""

from vlnlib.datasets import Dataset, load_dataset
from vlnlib.errors import VLNError
from vlnlib.scenes.house import house
from vlnlib.scenes.street import PAVEMENT, SIGHT, street
from vlnlib.scenes.tracer import Pixels, trace

EYE = {"streets": 2.2, "rooms": 1.4}  # metres up: a camera on a car's roof, and one on a tripod


def is_made_up(dataset: Dataset) -> bool:
    """Whether it lies in the generated town or houses, as a user's own episodes may."""
    world = "town" if dataset.setting == "streets" else "houses"
    return dataset.panoramas is not None and dataset.graph is load_dataset(world).graph


def can_draw(dataset: Dataset) -> bool:
    """Any streets can be drawn. Of rooms only the generated ones can: a graph gives no walls."""
    return dataset.setting == "streets" or is_made_up(dataset)


def draw(dataset: Dataset, node: int, width: int = 1024, limit: float = 90) -> Pixels:
    """[width / 2, width, 3] an equirectangular panorama, with north in the middle.

    Rows over `limit` degrees from the horizon are left black, which saves their time.
    """
    if not can_draw(dataset):
        raise VLNError(f"{dataset.name} cannot be drawn: nothing says where its walls are")
    eye = (*dataset.graph.position[node, :2], EYE[dataset.setting])
    streets = dataset.setting == "streets"
    solids = street(dataset, node, is_made_up(dataset)) if streets else house(dataset, node)
    return trace(solids, eye, width, PAVEMENT, SIGHT, limit)
