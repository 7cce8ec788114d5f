"""From a 360° photograph to perspective views, and from views to a backbone's features."""

from vlnlib.vision.backbone import Backbone
from vlnlib.vision.panoramas import Panorama, photograph
from vlnlib.vision.views import room_views, street_slices, unroll, view

__all__ = ["Backbone", "Panorama", "photograph", "room_views", "street_slices", "unroll", "view"]
