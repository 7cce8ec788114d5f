from itertools import combinations

import matplotlib.pyplot as plt
import pytest
from matplotlib.patches import FancyBboxPatch

from vlnlib import viz
from vlnlib.errors import VLNError
from vlnlib.viz.diagrams import POINTS


@pytest.mark.parametrize("name", ["loop", "l2stop", "press", "sampling"])
def test_a_diagrams_labels_are_typeset_keep_apart_and_stay_in_their_boxes(name):
    figure = viz.plot_diagram(name)
    figure.draw_without_rendering()
    (ax,) = figure.axes
    labels = [(text.get_text(), text.get_window_extent()) for text in ax.texts]
    outlined = [x for x in ax.patches if isinstance(x, FancyBboxPatch) and x.get_linewidth()]
    boxes = [box.get_window_extent() for box in outlined]
    plt.close(figure)

    assert {text.get_size() for text in ax.texts} == {POINTS}
    assert any("$" in text for text, _ in labels)
    assert all(text.get_parse_math() for text in ax.texts)  # the theme turns that off
    assert [(a, b) for (a, one), (b, other) in combinations(labels, 2) if one.overlaps(other)] == []
    for text, extent in labels:
        for box in [figure.bbox, *(box for box in boxes if box.overlaps(extent))]:
            assert box.count_contains(extent.corners()) == 4, text


def test_an_unknown_diagram_is_refused_with_the_choices():
    with pytest.raises(VLNError, match=r"name must be one of 'loop', .* not 'arc'"):
        viz.plot_diagram("arc")
