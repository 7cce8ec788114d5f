from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from vlnlib import viz
from vlnlib.datasets import load_dataset
from vlnlib.datasets.types import Photograph
from vlnlib.study import get_runs, plan
from vlnlib.viz.first_person import draw_view
from vlnlib.viz.widgets.agents_view import more_than_agents_see


def drawn(dataset, node, heading):
    ax = Figure().subplots()
    draw_view(ax, dataset, node, heading)
    return ax, [text.get_text() for text in ax.texts]


def test_a_photograph_takes_the_drawings_place_and_turns_with_the_heading(houses, tmp_path):
    picture = Image.new("RGB", (360, 180), "blue")
    picture.paste("red", (205, 0, 215, 180))  # 30° right of its centre, which faces east
    picture.save(tmp_path / "a.png")
    held = {houses.graph.ids[0]: Photograph((tmp_path / "a.png",), heading=90)}
    mine = replace(houses, photographs=lambda: held)
    ax, texts = drawn(mine, 0, heading=60)
    row = np.asarray(ax.images[0].get_array())[20]
    angles = np.linspace(*ax.get_xlim(), len(row))
    assert angles[row[:, 0] > 128].mean() == pytest.approx(60, abs=1)
    assert texts == ["a photograph", *map(str, range(1, houses.graph.degree[0] + 1))]
    assert drawn(mine, 1, 0)[1][0] == "a generated world"
    unknown_walls = replace(mine, panoramas=None)
    assert drawn(unknown_walls, 1, 0)[1] == ["There is no photograph of this spot."]


def test_a_walks_arrows_agree_with_its_instruction(town):
    episode = town.episodes("dev")[3]
    assert episode.instruction == "Turn left at the corner, then stop at the bank."
    viz.plot_walk(town, episode)
    axes = plt.gcf().axes
    arrows = [text.get_position()[0] for ax in axes for text in ax.texts if text.get_text() == "⬆"]
    plt.close()
    assert arrows == [0, -90, 0, 0] and axes[-1].get_ylabel() == "4 moves on: the goal"


@pytest.mark.real_data
def test_manhattan_is_labelled_as_drawn_and_r2r_gets_no_made_up_picture():
    label = drawn(load_dataset("map2seq-small"), 0, 0)[1][0]
    assert "drawn from the map" in label and "OpenStreetMap" in label
    assert not drawn(load_dataset("r2r"), 0, 0)[0].images


def test_widgets_say_what_agents_get_in_place_of_the_picture(town):
    runs = get_runs(plan(["arc", "l2stop-blind"], "study", [0]))
    assert more_than_agents_see(town, runs).endswith(
        "symbolic map observations, or no view at all."
    )
    assert more_than_agents_see(town, get_runs(plan(["street-random"], "study", [0]))) == ""
