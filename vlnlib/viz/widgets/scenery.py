"""The first-person view, for a browser: a panorama for each node, which the browser turns."""

import io

from PIL import Image

from vlnlib.datasets import Dataset
from vlnlib.viz.first_person import WINDOWS, all_round, exit_angles, has_view
from vlnlib.viz.widgets.markup import data_address
from vlnlib.viz.widgets.panel import Json

WIDTH = 1440  # pixels all round


def scenery(dataset: Dataset) -> Json | None:
    """The degrees that the browser shows to the left, in all, and in height. None for no view."""
    left, right, bottom, top = WINDOWS[dataset.setting]
    if dataset.setting == "streets":  # what lies behind is in the text, and the rest is larger
        left, right = -115, 115
    return (
        {"left": -left, "wide": right - left, "high": top - bottom} if has_view(dataset) else None
    )


def panorama(dataset: Dataset, node: int) -> Json:
    """A picture with north in the middle, and what kind of picture it is."""
    found = all_round(dataset, node)
    if not found:
        return {"address": "", "label": "There is no photograph of this spot."}
    picture, file = Image.fromarray(found[0]), io.BytesIO()
    size = WIDTH, picture.height * WIDTH // picture.width
    picture.resize(size, Image.Resampling.HAMMING).save(file, "webp", quality=65, method=2)
    return {"address": data_address(file.getvalue(), "webp"), "label": found[1]}


def view(dataset: Dataset, node: int, heading: float, back: int | None = None) -> Json:
    """Which panorama to show, which way to face, and marks for the exits. One may lead `back`."""
    marks = [
        {
            "angle": round(angle),
            "text": str(k + 1) if dataset.setting == "rooms" else "↑",
            "note": "you came from here" if k == back else "",
        }
        for k, angle in enumerate(exit_angles(dataset, node, heading))
    ]
    return {"node": int(node), "heading": round(heading), "marks": marks}
