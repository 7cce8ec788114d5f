"""PRESS's own setting, from files in the official formats to a file for the leaderboard."""

import base64
import json
import tracemalloc

import numpy as np
import pytest

from tests.helpers import graph_of
from vlnlib import files
from vlnlib.cli import main
from vlnlib.datasets.catalogue import files_of
from vlnlib.datasets.download import DataFile, data_files
from vlnlib.files import file_digest
from vlnlib.models.hub import SMALL_BERT
from vlnlib.study import load_navigator, recorded_runs
from vlnlib.vision.image_features import room_panoramas

ROOMS = {"a": (0, 0), "b": (0, 4), "c": (4, 4), "d": (4, 0)}
TEXTS = ["Go ahead, then turn right.", "Pass the desk and stop at the sink.", "Cross the hall."]


def write_tsv(root, names):
    random = np.random.default_rng(0)
    with (root / "r2r/ResNet-152-imagenet.tsv").open("wb") as file:
        for name in names:
            views = base64.b64encode(random.random((36, 2048), np.float32).tobytes())
            file.write(f"house\t{name}\t640\t480\t60\t".encode() + views + b"\r\n")


@pytest.fixture
def root(tmp_path, monkeypatch):
    """One house of four rooms in a ring, as R2R would publish it, in place of the real files."""
    contents = {
        "r2r/connectivity/house_connectivity.json": [
            {
                "image_id": name,
                "pose": [1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, 1.5, 0, 0, 0, 1],
                "included": True,
                "unobstructed": [abs(x - u) + abs(y - v) == 4 for u, v in ROOMS.values()],
            }
            for name, (x, y) in ROOMS.items()
        ]
    }
    for split, path in dict(train="abc", val_seen="bcd", val_unseen="cda", test="d").items():
        entry = dict(scan="house", path_id=len(contents), path=list(path), heading=0.0)
        contents[f"r2r/annotations/R2R_{split}.json"] = [entry | {"instructions": TEXTS}]
    for name in files_of("r2r"):
        monkeypatch.delitem(data_files(), name)
    for name, content in contents.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
        monkeypatch.setitem(
            data_files(), name, DataFile(name, None, f"sha256:{file_digest(path)}", "")
        )
    write_tsv(tmp_path, ROOMS)
    monkeypatch.setenv("VLN_DATA", str(tmp_path))
    return tmp_path


def test_two_stages_with_extra_paths_from_the_tsv_to_the_leaderboard(root):
    extra = root / "speaker.json"
    extra.write_text(json.dumps([dict(path_id=9, path=["d", "a"], heading=0, instructions=TEXTS)]))
    settings = dict(updates=4, encoder=SMALL_BERT, extra_paths=extra, precision="float32")
    settings["tuning_share"] = 0.25
    options = ["--profile", "paper", *(str(x) for item in settings.items() for x in ("-p", *item))]
    assert main(["train", "press-bert", "--jobs", "1", *options]) == 0
    (run,) = recorded_runs("paper")
    assert (run.config.optimiser, run.config.tuned_layers) == ("adamax", 0)
    weights = load_navigator(run).agent.state_dict()
    assert weights["decoder.weight_ih"].shape == (4 * 1024, 2 * (2048 + 128))
    assert weights["text.onward.weight_hh_l0"].shape == (4 * 1024, 1024)
    assert any(name.startswith("text.embed.model.") for name in weights)

    assert main(["export", "press-bert", str(root / "out.json"), *options]) == 0
    entries = json.loads((root / "out.json").read_text())
    assert [(e["instr_id"], e["trajectory"][0]) for e in entries] == [
        (f"4_{k}", ["d", 0, 0]) for k in range(3)
    ]


def test_the_tsv_is_converted_in_the_memory_of_a_few_lines(root, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)  # reading reserves this much, unused
    graph = graph_of([(k, 0) for k in range(150)], [(k, k + 1) for k in range(149)])
    write_tsv(root, graph.ids)
    tracemalloc.start()
    try:
        views, (_, peak) = (
            room_panoramas(root / "r2r/ResNet-152-imagenet.tsv", graph),
            tracemalloc.get_traced_memory(),
        )
    finally:
        tracemalloc.stop()
    assert views.shape == (150, 36, 2048) and peak < views.nbytes / 10
