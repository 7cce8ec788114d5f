import json
import math

import numpy as np
import pytest

from vlnlib import files
from vlnlib.datasets import r2r, streets
from vlnlib.errors import VLNError

NODES = "-a,90,40.73,-73.99\n_b,91,40.7301,-73.99\nc,92,40.7301,-73.9899\n"
LINKS = "-a,0,_b\n_b,180,-a\n_b,90,c\nc,270,_b\n"
TOUCHDOWN = {
    "route_id": 7,
    "navigation_text": "Café ahead.",
    "route_panoids": ["-a", "_b"],
    "start_heading": 12.9,
}
SAVED_AS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "no last line end": lambda text: text.rstrip(),
}


@pytest.fixture(params=SAVED_AS)
def save(request, tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(SAVED_AS[request.param](text).encode())
        return tmp_path / name

    return write


@pytest.fixture
def graph(save):
    return streets.read_graph(save("nodes.txt", NODES), save("links.txt", LINKS))


def test_street_graph_keeps_file_order_and_is_in_metres(graph):
    assert graph.ids == ("-a", "_b", "c")
    assert graph.neighbours.tolist() == [[1, -1], [0, 2], [1, -1]]
    assert graph.headings[1].tolist() == [180, 90]
    assert graph.yaw.tolist() == [90, 91, 92]
    assert graph.position[2, :2] == pytest.approx([8.43, 11.12], abs=0.01)


def test_three_forms_of_street_episode_agree(graph, save):
    lines = {"id": 1, "instructions_id": 7.0} | {
        k: v for k, v in TOUCHDOWN.items() if k != "route_id"
    }
    first = {
        "instructions_id": "7",
        "instructions": "Café ahead.",
        "route": {"pano_path": ["-a", "_b"], "initial_heading": 12},
    }
    texts = [json.dumps(x, ensure_ascii=False) + "\n" for x in (TOUCHDOWN, lines, [first])]
    (episode,), *others = (streets.read_episodes(save("e.json", text), graph) for text in texts)
    assert (episode.id, episode.instruction, episode.route, episode.heading) == (
        "7",
        "Café ahead.",
        (0, 1),
        12,
    )
    assert others == [[episode], [episode]]


def test_places_get_kinds_and_outlines(save):
    pois = '1,40.73,-73.99,{"name": "bank, sort of", "amenity": "cafe"}\n'
    pois += '2,40.73,-73.99,{"shop": "kites"}\n'
    cafe, shop = streets.read_places(
        save("pois.txt", pois), save("links.txt", '"9",0,40.7301,-73.99,1.0,\n')
    )
    assert (cafe.name, cafe.kind, shop.kind) == ("bank, sort of", "cafe", "shop")
    np.testing.assert_allclose(cafe.outline, [[0, 0], [0, 11.12]], atol=0.01)


def test_r2r_drops_excluded_viewpoints_and_fourth_instructions(save):
    def view(name, x, y, included, unobstructed):
        pose = [0, 0, 0, x, 0, 0, 0, y, 0, 0, 0, 1, 0, 0, 0, 1]
        return {"image_id": name, "pose": pose, "included": included, "unobstructed": unobstructed}

    views = [
        view("a", 0, 0, True, [False, True, True]),
        view("x", 9, 9, False, [True, False, False]),
        view("b", 3, 0, True, [True, False, False]),
    ]
    graph, buildings = r2r.read_connectivity(
        [save("home_connectivity.json", json.dumps(views, indent=1))]
    )
    assert (graph.ids, buildings) == (("a", "b"), ("home", "home"))
    assert graph.headings.tolist() == [[90], [270]]
    assert graph.edges[0, 1] == 3
    entry = {"path_id": 5, "path": ["b", "a"], "heading": math.pi, "instructions": list("wxyz")}
    episodes = r2r.read_annotations(save("train.json", json.dumps([entry], indent=1)), graph)
    assert [(e.id, e.instruction) for e in episodes] == [("5_0", "w"), ("5_1", "x"), ("5_2", "y")]
    assert (episodes[0].route, episodes[0].heading) == ((1, 0), 180)


def test_captions_lose_their_labels(save):
    path = save("home.json", json.dumps({"a": ["down: a mat\nmiddle: a sign: exit\ntop: sky"] * 8}))
    assert r2r.read_captions(path) == {"a": [["a mat", "a sign: exit", "sky"]] * 8}
    with pytest.raises(VLNError, match=r"home\.json must map"):
        r2r.read_captions(save("home.json", json.dumps({"a": ["down: a mat"]})))


@pytest.mark.parametrize(
    ("nodes", "links", "message"),
    [
        (NODES + "d,1,2\n", LINKS, "nodes.txt, line 4: expected id,yaw"),
        (NODES + "c,0,40,-73\n", LINKS, "line 4: c is listed twice"),
        (NODES + "d,0,nan,-73\n", LINKS, "not a latitude"),
        (NODES, LINKS + "c,5,zz\n", "links.txt, line 5: 'zz' is not a node"),
        (NODES, "\n", "links.txt holds no records"),
    ],
)
def test_a_bad_line_is_named(tmp_path, nodes, links, message):
    (tmp_path / "nodes.txt").write_text(nodes)
    (tmp_path / "links.txt").write_text(links)
    with pytest.raises(VLNError, match=message):
        streets.read_graph(tmp_path / "nodes.txt", tmp_path / "links.txt")


def test_unreadable_files_are_named(tmp_path):
    path = tmp_path / "f.json"
    with pytest.raises(VLNError, match=r"cannot read .*f\.json"):
        files.read_json(path)
    for content, message in [
        ("[]".encode("utf-16"), "not UTF-8"),
        (b"[" * 10**5, "not valid JSON"),
    ]:
        path.write_bytes(content)
        with pytest.raises(VLNError, match=message):
            files.read_json(path)
    with path.open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(VLNError, match="limit of 256 MB"):
        files.read_json(path)
