"""A user's folders, in R2R's format and in Touchdown's: sound, untidy and damaged."""

import gzip
import json
import pickle
from dataclasses import replace

import pytest

from tests.helpers import graph_of
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.errors import VLNError
from vlnlib.files import data_root
from vlnlib.plug import register_dataset
from vlnlib.scoring import score_file
from vlnlib.study import get_runs, plan


def corridor(names="abc", joined=True, apart=4):
    """Viewpoints so many metres apart, from west to east."""
    return [
        {
            "image_id": name,
            "pose": [1, 0, 0, apart * k, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1],
            "included": True,
            "unobstructed": [joined and abs(k - j) == 1 for j in range(len(names))],
        }
        for k, name in enumerate(names)
    ]


def path(path_id, nodes, *texts):
    return {"path_id": path_id, "path": list(nodes), "heading": 0, "instructions": texts or ["Go."]}


def route(route_id, nodes, heading=0):
    record = {"route_id": route_id, "route_panoids": list(nodes), "start_heading": heading}
    return json.dumps(record | {"navigation_text": "Go."}) + "\n"


ROOMS = {
    "flat_connectivity.json": corridor(),
    "train.json": [path(1, "abc", "One.", "Two.", "Three.", "Four.")],
    "val_seen.json": [path(2, "cb")],
    "val_unseen.json": [path(3, "abcb")],
}
SECTORS = ["down: a rug\nmiddle: a door\ntop: a lamp"] * 8
CAPTIONS = {"captions/flat.json": dict.fromkeys("abc", SECTORS)}
STREETS = {
    "nodes.txt": "a,0,40.7300,-73.99\nb,0,40.7301,-73.99\nc,0,40.7302,-73.99\n",
    "links.txt": "a,0,b\nb,0,c\nc,180,b\nb,180,a\n",
    "train.json": route(1, "abc") + route(2, "cb", 180),
    "dev.json": route(3, "ab"),
    "test.json": route(4, "cba", 180),
}
PLACES = {
    "pois.txt": '7,40.7301,-73.9901,{"name": "Bean", "amenity": "cafe"}\n',
    "poi_links.txt": "b,270,40.7301,-73.9901,7\n",
}


@pytest.fixture
def register(tmp_path):
    """Write a new folder, and register it as "mine". A file whose content is None is left out."""

    def register(files, save=str.encode, **options):
        folder = tmp_path / f"folder {len(list(tmp_path.iterdir()))}"
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if content is not None:
                text = content if isinstance(content, str) else json.dumps(content, indent=1)
                (folder / name).write_bytes(save(text))
        register_dataset("mine", folder, **options)
        return DATASETS["mine"]

    return register


def test_a_folder_of_rooms_is_read_with_every_instruction(register):
    kind = register(ROOMS)
    mine = load_dataset("mine")
    assert (mine.name, mine.setting, mine.buildings) == ("mine", "rooms", ("flat",) * 3)
    assert mine.graph.position[:, 0].tolist() == [0, 4, 8]
    assert [e.id for e in mine.episodes("train")] == ["1_0", "1_1", "1_2", "1_3"]
    assert mine.episodes("val_unseen") == [Episode("3_0", "3", "Go.", (0, 1, 2, 1), 0)]
    assert (kind.holds, kind.splits) == (("exits",), ("val_seen", "val_unseen"))
    kind = register(ROOMS | CAPTIONS)
    assert kind.holds == ("captions", "exits")
    assert kind.load().captions()[2][7] == ["a rug", "a door", "a lamp"]


def test_a_folder_of_streets_is_read(register):
    kind = register(STREETS)
    assert (kind.setting, kind.holds, kind.splits) == ("streets", ("exits",), ("dev", "test"))
    assert [e.route for e in kind.load().episodes("train")] == [(0, 1, 2), (2, 1)]
    kind = register(STREETS | PLACES)
    assert kind.holds == ("places", "exits")
    assert [(place.name, place.kind) for place in kind.load().places()] == [("Bean", "cafe")]


@pytest.mark.parametrize(
    ("files", "agent", "sees"),
    [
        (ROOMS, "press-lstm", "exits"),
        (STREETS, "arc", "exits"),
        (STREETS | PLACES, "arc", "places"),
    ],
)
def test_an_agent_trains_on_what_a_folder_holds(register, files, agent, sees):
    register(files, max_steps=5)
    (run,) = get_runs(plan([agent], dataset="mine", updates=1))
    assert (run.config.observations, run.config.max_steps) == (sees, 5)
    (episode,) = load_dataset("mine").episodes(run.reported)
    assert run.episodes(run.reported).path[episode.id][0] == episode.route[0]


@pytest.mark.parametrize("files", [ROOMS | CAPTIONS, STREETS | PLACES], ids=["rooms", "streets"])
def test_how_files_are_saved_and_laid_out_does_not_change_the_checksum(register, files):
    def windows(text):
        return f"{text}\n\n".replace("\n", "\r\n").encode("utf-8-sig")

    def renamed(change):
        return {
            change(k) if k.endswith(("train.json", "nodes.txt")) else k: files[k] for k in files
        }

    clean, junk = register(files).checksum(), {"._train.json": "?", "__MACOSX/train.json": "?"}
    assert register(files, windows).checksum() == clean
    assert register(files | junk | {"README.md": "?"}).checksum() == clean
    assert register(renamed(lambda name: f"inner/{name}")).checksum() == clean
    assert register(renamed(lambda name: name.replace("train", "R4R_Train"))).checksum() == clean


def test_a_split_may_be_compressed(register):
    def pack(text):
        return gzip.compress(text.encode()) if "Packed" in text else text.encode()

    kind = register(ROOMS | {"test.json.gz": [path(9, "ab", "Packed.")]}, pack)
    assert kind.load().episodes("test")[0].instruction == "Packed."


def test_any_change_of_content_changes_the_checksum(register):
    other_captions = {"captions/flat.json": dict.fromkeys("abc", ["a: b\nc: d\ne: f"] * 8)}
    folders = [
        ROOMS,
        ROOMS | {"val_seen.json": [path(2, "cb", "Other words.")]},
        ROOMS | {"val_seen.json": [path(2, "cba")]},
        ROOMS | {"flat_connectivity.json": corridor("abcd")},
        ROOMS | CAPTIONS,
        ROOMS | other_captions,
        STREETS,
        STREETS | {"nodes.txt": STREETS["nodes.txt"].replace("7302", "7303")},
        STREETS | PLACES,
        STREETS | PLACES | {"pois.txt": PLACES["pois.txt"].replace("cafe", "bank")},
    ]
    assert len({register(files).checksum() for files in folders}) == len(folders)


def test_the_scored_splits_are_those_with_goals_or_those_that_are_named(register):
    files = ROOMS | {"val_unseen.json": None, "test.json": [path(4, "a")]}
    assert register(files).splits == ("val_seen", "val_seen")
    assert register(ROOMS, splits=("val_unseen", "val_seen")).splits == ("val_unseen", "val_seen")
    with pytest.raises(VLNError, match=r"splits = .*choose two from \['val_seen'\]"):
        register(files, splits=("val_seen", "test"))
    kind = register(STREETS | {"test.json": None, "test_unseen.json": route(5, "bc")})
    assert kind.splits == ("dev", "test_unseen")


def test_a_file_that_is_no_split_is_not_passed_over_in_silence(register):
    with pytest.warns(UserWarning, match=r"left out validation\.json"):
        register(ROOMS | CAPTIONS | {"validation.json": [path(8, "ab")]})


def test_episodes_can_lie_in_a_known_world(register, houses):
    ids = [houses.graph.ids[node] for node in houses.episodes("train")[0].route]
    there_and_back = [path(1, ids + ids[-2::-1])]
    kind = register({"train.json": there_and_back, "val.json": there_and_back}, world="houses")
    mine = pickle.loads(pickle.dumps(kind.load))()
    assert (mine.graph, kind.holds) == (houses.graph, ("panoramas", "captions"))
    assert len(mine.episodes("val")[0].route) == 2 * len(ids) - 1
    assert len(houses.episodes("train")) == 3600


NOWHERE = [view | {"pose": [float("nan")] * 16} for view in corridor()]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "needs a folder"),
        (ROOMS | {"flat_connectivity.json": None}, "holds no graph"),
        (ROOMS | {"flat_connectivity.json": corridor(joined=False)}, "no two viewpoints are"),
        (ROOMS | {"flat_connectivity.json": NOWHERE}, "flat_connectivity.json, entry 1.*pose"),
        (ROOMS | {"flat_connectivity.json": corridor("abca")}, "flat_a is listed twice"),
        (ROOMS | {"flat_connectivity.json": corridor(apart=1.4)}, "3 of the 3 routes.* in metres"),
        (ROOMS | {"train.json": [path(1, "ab") | {"heading": 45}]}, "45 looks like degrees"),
        (ROOMS | {"train.json": [path(1, "aba") | {"midstop": "b"}]}, "another task, R2R-Back"),
        (ROOMS | {"train.json": [{"inst_idx": 0, "dialog_history": []}]}, "another task, CVDN"),
        (STREETS | {"links.txt": "a,0.1,b\nb,3.2,a\nb,0.2,c\n"}, "look like radians"),
        (STREETS | {"dev.json": "".join(route(k, "ab", k / 4) for k in range(4))}, "like radians"),
        (STREETS | {"nodes.txt": STREETS["nodes.txt"] + "d,0,52,13\n"}, "no flat map can hold"),
        (STREETS | {"dev.json": route(3, "ab") + route(3, "abc")}, "two episodes with the id 3"),
        ({"flat_connectivity.json": corridor()}, "holds no episodes"),
        (ROOMS | {"val_seen.json": None, "val_unseen.json": None}, "a split besides train"),
        (ROOMS | {"old_train.json": ROOMS["train.json"]}, "both the split train"),
        (ROOMS | {"train.json": '[{"path_id": 1,'}, "train.json is not valid JSON"),
        (ROOMS | {"train.json": []}, "train.json holds no records"),
        (ROOMS | {"train.json": [{"path_id": 1}]}, "train.json, entry 1: no field 'path'"),
        (ROOMS | {"train.json": [path(1, "az")]}, "train.json, entry 1: 'z' is not a node"),
        (ROOMS | {"train.json": [path(1, "ac")]}, "train, episode 1_0.*jumps from a to c"),
        (ROOMS | {"train.json": [path(1, "ab"), path("1", "bc")]}, "two episodes with the id 1_0"),
        (ROOMS | {"train.json": [path(1, "ab") | {"instructions": []}]}, "train has no episodes"),
        (ROOMS | {"val_seen.json": [path(1, "ab"), path(2, "a")]}, "episode 2_0.*no goal"),
        (ROOMS | {"captions/flat.json": {"a": SECTORS}}, "captions lacks viewpoints, such as b"),
        (ROOMS | {"captions/flat.json": {"a": "a door"}}, "flat.json must map"),
        (ROOMS | {"train.json": STREETS["train.json"]}, "train.json, line 1: no field"),
        (STREETS | {"links.txt": None}, "holds no graph"),
        (STREETS | {"old/nodes.txt": STREETS["nodes.txt"]}, "both nodes.txt"),
        (STREETS | {"links.txt": "a,0,z\n"}, "links.txt, line 1: 'z' is not a node"),
        (STREETS | {"nodes.txt": "a;0;40.73;-73.99\n"}, "nodes.txt, line 1: expected id,yaw"),
        (STREETS | PLACES | {"poi_links.txt": None}, "places need both"),
        (STREETS | {"dev.json": route(3, "ac")}, "dev, episode 3.*jumps from a to c"),
    ],
)
def test_a_damaged_folder_is_refused_with_its_cause_and_the_sound_one_stays(
    register, files, message
):
    sound = register(ROOMS)
    with pytest.raises(VLNError, match=message):
        register(files)
    assert DATASETS["mine"] is sound


def test_a_data_set_made_in_python_is_checked_too(register):
    graph = graph_of([(0, 0), (4, 0), (0, 9), (4, 9)], [(0, 1), (2, 3)])
    episode = Episode("1", "1", "Go.", (0, 1), 0)
    made = Dataset("", "rooms", graph, {"train": lambda: [episode], "val": lambda: [episode]})
    register_dataset("mine", made)
    assert load_dataset("mine").buildings == ("building 1",) * 2 + ("building 2",) * 2
    with pytest.raises(VLNError, match="not on the graph"):
        register_dataset(
            "mine", replace(made, splits={"val": lambda: [replace(episode, route=(0, 4))]})
        )
    with pytest.raises(VLNError, match="one of the study's"):
        register_dataset("houses", made)


def test_split_names_may_all_have_a_suffix(register):
    clean = register(ROOMS).checksum()
    for suffix in ("_enc.json", "_guide_enc_xlmr.jsonl"):
        files = {k if "flat" in k else f"my_{k[:-5]}{suffix}": x for k, x in ROOMS.items()}
        assert register(files).checksum() == clean
    with pytest.warns(match="left out my_val_train_seen_enc"):
        assert register(files | {"my_val_train_seen_enc.json": "?"}).checksum() == clean
    with pytest.warns(match=r"left out test_results\.json"):
        assert register(ROOMS | {"test_results.json": "?"}).checksum() == clean


def test_buildings_may_name_their_viewpoints_alike(register, tmp_path):
    both = [path(1, "abc") | {"scan": "flat"}, path(2, "abc") | {"scan": "loft"}]
    files = {"flat_connectivity.json": corridor(), "loft_connectivity.json": corridor(apart=5)}
    files["captions/loft.json"] = dict.fromkeys("abc", ["a: beams\nb: c\nd: e"] * 8)
    mine = register(files | CAPTIONS | {"val.json": both}).load()
    assert [e.route for e in mine.episodes("val")] == [(0, 1, 2), (3, 4, 5)]
    assert [mine.captions()[node][0][0] for node in (0, 3)] == ["a rug", "beams"]
    for walk in (["a", "b"], ["loft_a", "loft_b"]):
        (tmp_path / "walks.json").write_text(json.dumps({"1_0": ["a"], "2_0": walk}))
        assert score_file(mine, "val", tmp_path / "walks.json").NE.tolist() == [8, 5]


@pytest.mark.parametrize(
    ("latitude", "west", "east"), [(60, 25, 25.0002), (-60, 179.9999, -179.9999)]
)
def test_streets_are_in_metres_at_their_own_latitude(register, latitude, west, east):
    """At 60°, a degree of longitude is half as long as a degree of latitude."""
    north = latitude + 0.0001
    nodes = f"a,0,{latitude},{west}\nb,0,{north},{west}\nc,0,{north},{east}\n"
    places = {"pois.txt": f"7,{north},{east},{{}}", "poi_links.txt": f"c,0,{north},{east},7"}
    mine = register(STREETS | places | {"nodes.txt": nodes}).load()
    a, b, c = mine.graph.position[:, :2]
    assert [*(b - a), *(c - b)] == pytest.approx([0, 11.12, 11.12, 0], abs=0.01)
    assert mine.places()[0].outline.tolist() == [c.tolist()]


def test_a_link_that_is_listed_twice_counts_once(register):
    twice = register(STREETS | {"links.txt": STREETS["links.txt"] * 2})
    assert twice.load().graph.degree.tolist() == [1, 2, 1]
    assert twice.checksum() == register(STREETS).checksum()
    assert graph_of([(0, 0), (4, 0)], [(0, 1), (1, 0)]).edges[0, 1] == 4


def test_the_teacher_completes_routes_to_dead_ends(register):
    register(STREETS)
    (run,) = get_runs(plan(["street-teacher"], dataset="mine"))
    assert run.episodes("test").path["4"] == [2, 1, 0]


def test_only_data_that_is_now_walked_or_read_differently_has_a_new_checksum(register):
    """These are the checksums that commit b3f03e6 gave."""
    ring = {"links.txt": STREETS["links.txt"] + "a,90,c\nc,90,a\n"}
    hindi = {"val_seen.json": [path(2, "cb", "रुकें")]}
    assert register(ROOMS | CAPTIONS).checksum().startswith("ea18f45e4568")
    assert register(STREETS | PLACES | ring).checksum().startswith("7fec556fae27")
    assert not register(STREETS).checksum().startswith("a66f2cd1addf")
    assert not register(ROOMS | hindi).checksum().startswith("e7d84bb56d5d")


@pytest.mark.real_data
def test_a_copy_of_touchdowns_graph_keeps_its_rule(register):
    real = load_dataset("map2seq-small").graph
    files = {x: (data_root() / "streets/graph" / x).read_text() for x in ("nodes.txt", "links.txt")}
    ids = [real.ids[0], real.ids[real.neighbours[0, 0]]]
    copy = register(files | {"dev.json": route(1, ids)}).load().graph
    assert real.bars_dead_ends and copy.bars_dead_ends
    assert (copy.position == real.position).all()
