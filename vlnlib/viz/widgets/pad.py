"""The buttons that move a person or a path: each one's side of the pad, its text and its keys."""

from collections.abc import Sequence

from vlnlib.viz.widgets.panel import Json

ARROWS = "↑↗→↘↓↙←↖"  # by side, clockwise from ahead
KEYS = {0: "ArrowUp", 2: "ArrowRight", 4: "ArrowDown", 6: "ArrowLeft"}


def street_button(name: str, side: int) -> Json:
    return {"name": name, "side": side, "text": f"{ARROWS[side]} {name}", "keys": [KEYS[side]]}


def exit_button(k: int, sides: Sequence[int], name: str) -> Json:
    """For exit k, given all the exits' sides. An arrow key takes an exit alone on its side."""
    side, keys = sides[k], [str(k + 1)]
    if side in KEYS and sides.count(side) == 1:
        keys.append(KEYS[side])
    return {"name": name, "side": side, "text": f"{ARROWS[side]} {k + 1}", "keys": keys}
