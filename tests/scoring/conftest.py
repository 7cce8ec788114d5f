"""Two worlds small enough to score by hand.

The house is a corridor n0 - n1 - n2 - n3 of 4 m steps, with a side room n4 that is 3 m from n1 and
5 m from n2. The street is a line of ten nodes.
"""

import json

import pytest

from tests.helpers import graph_of
from vlnlib import datasets
from vlnlib.cli import main
from vlnlib.datasets import Dataset, Episode, streets
from vlnlib.errors import VLNError


@pytest.fixture
def write(tmp_path):
    def save(content, name="mine.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return save


@pytest.fixture
def house():
    points = [(0, 0), (4, 0), (8, 0), (12, 0), (4, 3)]
    graph = graph_of(points, [(0, 1), (1, 2), (2, 3), (1, 4), (4, 2)])

    def split(path_id, route, count):
        return [Episode(f"{path_id}_{k}", path_id, "Go.", route, 0) for k in range(count)].copy

    splits = {
        "train": split("1", (3, 2, 4), 2),
        "val": split("2", (0, 1, 2, 3), 3),
        "test": split("3", (0,), 2),
    }
    return Dataset("house", "rooms", graph, splits, buildings=("house",) * 5)


@pytest.fixture
def street(write):
    """As in map2seq, one episode's `id` is another's `instructions_id`."""
    graph = graph_of([(9 * k, 0) for k in range(10)], [(k, k + 1) for k in range(9)])

    def split(name, *episodes):
        lines = [
            dict(id=other, instructions_id=own, navigation_text="Go.", start_heading=90)
            | {"route_panoids": [f"n{k}" for k in route]}
            for own, other, route in episodes
        ]
        return streets.read_episodes(write("\n".join(map(json.dumps, lines)), name), graph).copy

    def absent():
        raise VLNError("train.json is missing")

    dev = split("dev.json", (10, 11, range(9)), (11, 12, range(5, 9)))
    test = split("test.json", (20, 10, range(2, 6)))
    return Dataset("street", "streets", graph, {"train": absent, "dev": dev, "test": test})


@pytest.fixture
def command(house, street, capsys, monkeypatch):
    """Runs `score` in one of the two worlds, and gives the means or else the error."""
    monkeypatch.setattr(datasets, "load_dataset", {"house": house, "street": street}.get)

    def run(dataset, *arguments):
        status = main(["score", "--json", "--dataset", dataset, *map(str, arguments)])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err

    return run
