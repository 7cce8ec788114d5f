"""Real pictures: from a 360° photograph to views, and from views to a backbone's features."""

from vlnlib.registry import built_in
from vlnlib.vision.backbone import Backbone
from vlnlib.vision.panoramas import Panorama, open_photograph, photograph
from vlnlib.vision.views import Camera, room_views, street_slices, unroll, view

with built_in(__name__):
    from vlnlib.vision import observations  # noqa: F401

__all__ = [
    "Backbone", "Camera", "Panorama", "open_photograph", "photograph", "room_views",
    "street_slices", "unroll", "view",
]  # fmt: skip
