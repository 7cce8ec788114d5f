import json
import re

import numpy as np
import pytest
from PIL import Image

from tests.helpers import ROOT, tiny
from tests.vision.conftest import blotches, save_tagged
from vlnlib.analysis.provenance import describe
from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.plug import register_dataset
from vlnlib.scoring import score_file
from vlnlib.study import get_runs, plan
from vlnlib.study.keys import folder_name
from vlnlib.vision import photograph, view

PAGE = (ROOT / "docs/pictures.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def home(tmp_path):
    """The manual's example, as Notepad would save it."""
    (tmp_path / "place.json").write_text(EXAMPLE, encoding="utf-8-sig", newline="\r\n")
    for seed, spot in enumerate(json.loads(EXAMPLE)["spots"]):
        Image.fromarray(blotches(seed)).save(tmp_path / f"{spot['id']}.png")
    return tmp_path


def rewrite(home, old, new):
    assert old in EXAMPLE
    (home / "place.json").write_text(EXAMPLE.replace(old, new, 1))


def test_a_place_has_its_graph_routes_and_turned_photographs(home):
    register_dataset("home", home)
    place = load_dataset("home")
    graph, kitchen = place.graph, place.graph.index["kitchen"]
    assert graph.degree.tolist() == [1, 3, 1, 1] and graph.headings[kitchen, 0] == 270
    assert [(e.id, e.route, e.heading) for e in place.episodes("test")] == [
        ("test1_0", (2, 1, 0), 270)
    ]
    east = view(photograph(place, kitchen), 90, size=(65, 65))[32, 32]  # its centre faces east
    assert east == pytest.approx(blotches(kitchen)[31:33, 63:65].mean((0, 1)), abs=1)

    walks = [dict(instr_id="test1_0", trajectory=["kitchen", "hall", "study", "hall", "door"])]
    (file := home / "walks.json").write_text(json.dumps(walks))
    scores = score_file(place, "test", file).mean()
    assert (scores["SR"], scores["SPL"]) == pytest.approx((100, 100 * (4 + 5) / (4 + 4 + 4 + 5)))


def test_a_spot_without_a_heading_faces_as_its_camera_recorded(home):
    for name in ("hall", "kitchen"):
        save_tagged(home / f"{name}.png", blotches(0), PoseHeadingDegrees=200)
    register_dataset("home", home)
    place = load_dataset("home")
    headings = [photograph(place, node).heading for node in range(4)]
    assert headings == place.graph.yaw.tolist() == [0, 200, 90, 0]


@pytest.mark.filterwarnings("ignore:the setting view_width")
@pytest.mark.parametrize(
    ("setting", "experiment", "height"), [("rooms", "press-lstm", 32), ("streets", "arc", 200)]
)
def test_an_agent_trains_on_the_photographs_and_its_key_follows_them(
    home, resnet, setting, experiment, height
):
    rewrite(home, "{", f'{{"setting": "{setting}",')
    register_dataset("home", home, backbone=resnet)
    assert plan([experiment], "study", dataset="home")[0].config.observations == "photographs"
    (job,) = tiny(experiment, dataset="home", backbone=resnet, view_height=height, updates=2)
    (run,) = get_runs([job], jobs=1)
    assert "tiny-resnet features of photographs" in describe([run], "test")
    assert len(run.episodes("test")) == 1 and np.isfinite(run.curve.loss).all()
    assert run.folder.name == folder_name(job)
    Image.fromarray(blotches(9)).save(home / "hall.png")
    assert run.folder.name != folder_name(job)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"heading": 90', '"headding": 90', "spots, entry 3: there is no field 'headding'"),
        ('"test"', '"tests"', "there is no field 'tests'"),
        ("[0, 5]", "[0]", r"spots, entry 2: its position must be \[east, north\]"),
        ("[0, 5]", "[0, 0]", "links, entry 1: door and hall are at one position"),
        ('"id": "study"', '"id": "hall"', "hall is listed twice"),
        ('["hall", "study"]', '["hall", "den"]', "links, entry 3: 'den' is not a node"),
        ('"kitchen", "hall", "door"', '"kitchen", "door"', "jumps from kitchen to door"),
    ],
)
def test_a_mistake_in_the_file_is_named(home, old, new, message):
    rewrite(home, old, new)
    with pytest.raises(VLNError, match=message):
        register_dataset("home", home)


def test_a_missing_or_doubled_photograph_is_named(home):
    (home / "hall.png").rename(home / "door.jpg")
    with pytest.raises(VLNError, match="are both the picture of door"):
        register_dataset("home", home)
    (home / "door.jpg").unlink()
    with pytest.raises(VLNError, match=r"1 of its 4 spots, such as hall\.jpg"):
        register_dataset("home", home)
