import json

import networkx as nx
import pytest

from vlnlib.datasets.r2r import read_extra_paths
from vlnlib.errors import VLNError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(houses, tmp_path):
    def run(routes, **fields):
        records = [
            dict(path_id=k, path=[houses.graph.ids[n] for n in route], heading=0) | fields
            for k, route in enumerate(routes)
        ]
        (tmp_path / "aug.json").write_text(json.dumps(records))
        return read_extra_paths(tmp_path / "aug.json", houses)

    return run


@pytest.mark.filterwarnings("ignore:.*held-out episode")
def test_a_start_and_a_goal_stand_for_the_shortest_path(houses, read):
    plain = nx.from_scipy_sparse_array(houses.graph.edges)
    start = houses.episodes("train")[0].route[0]
    lengths = nx.single_source_dijkstra_path_length(plain, start)
    del lengths[start]
    episodes = read([(start, goal) for goal in lengths], instructions=["Go."])
    found = {e.route[-1]: nx.path_weight(plain, e.route, "weight") for e in episodes}
    assert found == pytest.approx(lengths) and {e.route[0] for e in episodes} == {start}
    longest = episodes[-1].route
    with pytest.raises(VLNError, match="joined by edges"):
        read([(*longest[:2], longest[-1])], instructions=["Go."])


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        (dict(instruction="Go.", instr_id="0_2"), "extra-0_2"),
        (dict(instruction="Go."), "extra-0_0"),
        (dict(instructions="Go."), "extra-0_0"),
        (dict(instructions=["Go."], instr_enc=[5, 6]), "extra-0_0"),
    ],
)
def test_a_record_may_hold_one_instruction(houses, read, fields, name):
    route = houses.episodes("train")[0].route
    assert [(e.id, e.instruction, e.route) for e in read([route], **fields)] == [
        (name, "Go.", route)
    ]


def test_all_instructions_are_used_but_blank_ones(houses, read):
    route = houses.episodes("train")[0].route
    with pytest.warns(match="left out 1 of 5 instructions.* 1 for being blank"):
        episodes = read([route], instructions=["a", " ", "b", "c", "d"])
    assert [e.instruction for e in episodes] == ["a", "b", "c", "d"]
    with pytest.raises(VLNError, match="holds no instructions"):
        read([route], instructions=[""])


@pytest.mark.parametrize("heading", [None, "n/a", float("nan")])
def test_a_heading_that_is_no_number_is_named(houses, read, heading):
    with pytest.raises(VLNError, match=f"entry 1: {heading!r} is not a heading"):
        read([houses.episodes("train")[0].route], instructions=["Go."], heading=heading)


def test_a_path_that_repeats_a_held_out_episode_is_left_out(houses, read):
    usual, held_out = (houses.episodes(split)[0].route for split in ("train", "val_seen"))
    with pytest.warns(match="2 for the start and the goal of a held-out episode"):
        episodes = read([held_out, usual, (held_out[0], held_out[-1])], instructions=["Go."])
    assert [e.route for e in episodes] == [usual]
    with pytest.raises(VLNError, match="every path has the start and the goal of a held-out"):
        read([held_out], instructions=["Go."])
