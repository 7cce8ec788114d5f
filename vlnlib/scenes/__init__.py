"""First-person panoramas of the generated town and houses, and of any street map, drawn in code."""

from vlnlib.registry import built_in
from vlnlib.scenes.drawing import can_draw, draw, is_made_up

with built_in(__name__):
    from vlnlib.scenes.features import MIDDLE, ROOM_VIEW, STREET_SLICE, backbone

__all__ = ["MIDDLE", "ROOM_VIEW", "STREET_SLICE", "backbone", "can_draw", "draw", "is_made_up"]
