import math

import pandas as pd
import pytest

from vlnlib.errors import VLNError
from vlnlib.scoring import read_paths, score_file, with_annotations

pytestmark = pytest.mark.filterwarnings("error")
CORRIDOR, DETOUR = ["n0", "n1", "n2", "n3"], ["n0", "n1", "n4", "n2", "n3"]


def test_entries_left_out_are_counted_by_cause(house, write):
    walks = {"2_0": CORRIDOR, "1_0": ["n3"], "1_1": ["n3"], "2_3": ["n0"], "9_0": ["n0"]}
    with pytest.warns() as caught:
        assert list(read_paths(house, "val", [write(walks)], partial=True)) == ["2_0"]
    (message,) = (str(warning.message) for warning in caught)
    assert "left out 4 of the 5 entries" in message
    assert "belong to train (--split val,train would add them): 2, such as 1_0" in message
    assert "the leaderboard ignores: 1, such as 2_3" in message
    assert "episodes of your own): 1, such as 9_0" in message


def test_a_repeated_entry_counts_once(house, write):
    with pytest.warns(match="left out 1 of the entries, which repeat"):
        assert len(score_file(house, "val", [write({"2_0": CORRIDOR})] * 2, partial=True)) == 1


def test_several_splits_are_scored_together(house, write):
    file = write({"2_0": CORRIDOR, "1_0": ["n3"]})
    scores = score_file(house, "val,train", file, partial=True)
    assert scores["NE"].to_dict() == {"2_0": 0, "1_0": 9}
    with pytest.raises(VLNError, match="no goals for episodes such as 3_0"):
        score_file(house, "val,test", file, partial=True)


def test_velma_results_go_by_map2seqs_other_id(street, write):
    instances = {
        "11": {"idx": "11", "gold_pano_path": ["n0", "n1", "n2"], "agent_pano_path": ["n0", "n1"]},
        "12": {"idx": "12", "gold_pano_path": ["n5", "n6"], "agent_pano_path": ["n5"]},
    }
    file = write({"opts": {}, "time": 3, "metrics": {"tc": 0}, "instances": instances})
    assert read_paths(street, "dev", [file]) == {"10": (0, 1), "11": (5,)}


def test_the_starts_tell_map2seqs_two_ids_apart(street, write):
    assert read_paths(street, "dev", [write({11: ["n5"]})], partial=True) == {"11": (5,)}
    with pytest.warns(match="instr_id holds map2seq's id, not its instructions_id"):
        assert read_paths(street, "dev", [write({11: ["n0"]})], partial=True) == {"10": (0,)}
    with pytest.raises(VLNError, match="episode 11: wrong start: n1, not n5"):
        read_paths(street, "dev", [write({10: ["n0"], 11: ["n1"]})])
    with pytest.raises(VLNError, match=r"no episode of street dev.*belong to test"):
        read_paths(street, "dev", [write({"idx": 10, "agent_pano_path": ["n2"]})])


def test_streets_are_also_scored_by_orars_formula(command, write):
    """The walk stops one node short of a route of nine, so DTW is 1."""
    file = write({10: [f"n{k}" for k in range(8)]})
    means = command("street", "--split", "dev", "--partial", file)
    assert means["nDTW"] == pytest.approx(100 * math.exp(-1 / 9))
    assert means["nDTW-ORAR"] == means["SDTW-ORAR"] == pytest.approx(100 * math.exp(-1 / 6))


def test_own_annotations_have_every_instruction_and_both_spls(command, write):
    """The route is 16 m long and ends 12 m from its start."""
    own = write([dict(path_id=2, path=DETOUR, heading=0, instructions=["Go."] * 9)], "a,b.json")
    file = write({"2_8": DETOUR, "2_0": ["n0", "n1", "n0", "n1", "n2", "n3"]})
    means = command("house", "--annotations", own, "--partial", file)
    assert (means["episodes"], means["TL"]) == (2, 18)
    assert means["SPL"] == pytest.approx(100 * (12 / 16 + 12 / 20) / 2)
    assert means["SPL-route"] == pytest.approx(100 * (16 / 16 + 16 / 20) / 2)
    assert "missing 7 of the 9 episodes of a,b.json" in command("house", "--annotations", own, file)


def test_a_subset_has_one_record_for_each_instruction(house, write):
    record = dict(path_id=2, instr_id="2_2", path=CORRIDOR, heading=0, instruction="Go.")
    subset = with_annotations(house, write([record], "subset.json"))
    assert score_file(subset, "subset.json", write({"2_2": ["n0"]}))["NE"].to_dict() == {"2_2": 12}
    with pytest.raises(VLNError, match="route of episode 2_2 jumps from n0 to n3"):
        with_annotations(house, write([record | {"path": ["n0", "n3"]}]))
    with pytest.raises(VLNError, match="two episodes with the id 2_2"):
        with_annotations(house, write([record, record | {"instruction": "Walk."}]))


def test_each_episodes_scores_are_written_and_no_prediction_is_overwritten(
    command, write, tmp_path
):
    file, table = write({"2_0": CORRIDOR, "2_1": ["n0", "n1"], "2_2": DETOUR}), tmp_path / "out.csv"
    assert command("house", "--split", "val", "--episodes", table, file)["episodes"] == 3
    rows = pd.read_csv(table, dtype={"instr_id": str})[["instr_id", "NE", "SR", "SPL"]]
    assert rows.values.tolist() == [["2_0", 0, 100, 100], ["2_1", 8, 0, 0], ["2_2", 0, 100, 75]]
    before = file.read_text()
    assert ".csv file" in command("house", "--split", "val", "--episodes", file, file)
    assert file.read_text() == before
    assert "--split or --annotations" in command("house", file)


ONE = dict(path_id=2, path=CORRIDOR, instruction="Go.")
LISTED = dict(path_id=2, path=CORRIDOR, instructions=["Go."])
REVERIE = [LISTED | {"id": "2_7"}, LISTED | {"id": "2_8"}]
RXR = [ONE | {"instruction_id": 0}, ONE | {"instruction_id": 31}]


@pytest.mark.parametrize(
    ("records", "field", "given", "names"),
    [
        (REVERIE, "instr_id", ["2_7_0", "2_8_0"], ["2_7_0", "2_8_0"]),
        (REVERIE[:1], "instr_id", ["2_7_0"], ["2_0"]),
        (REVERIE[:1], "instr_id", ["2_0"], ["2_0"]),
        (RXR, "instruction_id", [0, 31], ["0", "31"]),
        (RXR, "instr_id", ["2_0", "2_31"], ["0", "31"]),
        ([ONE, ONE], "instr_id", ["2_0", "2_1"], ["2_0", "2_1"]),
        ({"2_2": LISTED, "2_0": LISTED}, "instr_id", ["2_2", "2_0"], ["2_2", "2_0"]),
        ({"2": LISTED | {"instructions": ["a", "b"]}}, "instr_id", ["2_0", "2_1"], ["2_0", "2_1"]),
    ],
)
def test_each_layout_of_room_episodes_is_named(house, write, records, field, given, names):
    own = with_annotations(house, write(records, "own.json"))
    file = write([{field: name, "trajectory": CORRIDOR[: k + 1]} for k, name in enumerate(given)])
    scores = score_file(own, "own.json", file)
    assert scores.NE.to_dict() == dict(zip(names, (12, 8), strict=False))


def test_a_name_that_two_records_share_is_nobodys(house, write):
    own = with_annotations(house, write(REVERIE, "own.json"))
    with pytest.raises(VLNError, match="whose 2 episodes have ids such as 2_7_0"):
        score_file(own, "own.json", write({"2_0": CORRIDOR}), partial=True)


@pytest.mark.parametrize(("field", "ids"), [("instructions_id", (3, 3, 4)), ("idx", (3, 4, 4))])
def test_merged_street_episodes_are_told_apart_by_their_starts(street, write, field, ids):
    def record(start, **names):
        return names | dict(navigation_text="Go.", route_panoids=[f"n{start}", f"n{start - 1}"])

    records = [record(2, route_id=3), record(5, instructions_id=3, id=4), record(8, route_id=4)]
    own = with_annotations(street, write(records, "own.json"))
    assert [e.heading for e in own.episodes("own.json")] == [270] * 3  # west, along the route
    walks = [{field: k, "trajectory": [f"n{n}"]} for k, n in zip(ids, (2, 5, 8), strict=True)]
    assert read_paths(own, "own.json", write(walks)) == {"3@n2": (2,), "3@n5": (5,), "4": (8,)}
