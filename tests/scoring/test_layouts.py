import bz2
import gzip
import json
import lzma

import pytest

from vlnlib.errors import VLNError
from vlnlib.scoring import read_paths

pytestmark = pytest.mark.filterwarnings("error")
WALKS = {"2_0": ["n0", "n1", "n2", "n3"], "2_1": ["n0", "n1"], "2_2": ["n0", "n1", "n4"]}
PATHS = {"2_0": (0, 1, 2, 3), "2_1": (0, 1), "2_2": (0, 1, 4)}
ENTRIES = [{"instr_id": name, "trajectory": walk} for name, walk in WALKS.items()]
TEXT = json.dumps(ENTRIES)
LAYOUTS = {
    "array": ENTRIES,
    "lines": "\n".join(map(json.dumps, ENTRIES)),
    "indented files, joined": "".join(json.dumps(e, indent=1) for e in ENTRIES),
    "arrays, joined": json.dumps(ENTRIES[:1]) + "\n" + json.dumps(ENTRIES[1:]),
    "entries by id": json.dumps({e["instr_id"]: e for e in ENTRIES}, indent=1),
    "entries by position": dict(enumerate(ENTRIES)),
    "walks by id": WALKS,
    "pred_path by id": {name: {"pred_path": walk} for name, walk in WALKS.items()},
    "path": [{"instr_id": name, "path": walk} for name, walk in WALKS.items()],
    "the route beside the walk": [{"path": WALKS["2_0"]} | e for e in ENTRIES],
    "wrapped": {"id": "my run", "results": ENTRIES},
    "ids with headings": {name: [[n, 90] for n in walk] for name, walk in WALKS.items()},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_paths(house, write, layout):
    assert read_paths(house, "val", [write(LAYOUTS[layout])]) == PATHS


def test_one_file_for_each_episode(house, write):
    files = [write(json.dumps(e, indent=4), f"cases/{e['instr_id']}.json") for e in ENTRIES]
    write("my notes", "cases/notes.txt")
    assert read_paths(house, "val", files) == read_paths(house, "val", files[0].parent) == PATHS
    assert read_paths(house, "val", files[1:2], partial=True) == {"2_1": (0, 1)}


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_and_damaged_ones_named(house, tmp_path, suffix, module):
    file, packed = tmp_path / f"mine.json.{suffix}", module.compress(TEXT.encode())
    file.write_bytes(packed)
    assert read_paths(house, "val", [file]) == PATHS
    for damaged in (packed[:-20], packed[:12] + bytes(20) + packed[32:], TEXT.encode()):
        file.write_bytes(damaged)
        with pytest.raises(VLNError, match=r"cannot read .*mine\.json"):
            read_paths(house, "val", [file])


def test_the_size_limit_holds_for_the_unpacked_text(house, tmp_path, monkeypatch):
    monkeypatch.setattr("vlnlib.files.MAX_FILE_BYTES", 1000)
    (tmp_path / "big.json.gz").write_bytes(gzip.compress(TEXT.encode() + b" " * 1000))
    with pytest.raises(VLNError, match=r"more text than the limit.*Save a sample"):
        read_paths(house, "val", [tmp_path / "big.json.gz"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"```json\n{TEXT}\n```", "line 1 .*code fence"),
        (f"{TEXT}\n// my run", "line 2 .*comment"),
        (TEXT[:-1] + ",\n]", "comma"),
        (str(ENTRIES), "Python's notation"),
        (TEXT[:-1], "cut short"),
        ('{"2_0": ["n0"], "2_0": ["n0", "n1"]}', "'2_0' is listed twice"),
        ([["n0"]], "entry 1: expected an object"),
        ({"trajectory": ["n0"]}, "no field 'instr_id'"),
        ({"instr_id": "2_0", "steps": ["n0"]}, "episode 2_0: no field 'trajectory'"),
        ("", "holds no records"),
    ],
)
def test_the_cause_of_a_refusal_is_named(house, write, content, message):
    with pytest.raises(VLNError, match=rf"mine\.json.*{message}"):
        read_paths(house, "val", [write(content)], partial=True)


def test_annotations_are_not_taken_for_predictions_in_silence(house, write):
    with pytest.warns(match="annotations, not predictions"):
        read_paths(house, "val", [write([{"instr_id": k, "path": WALKS["2_0"]} for k in WALKS])])
