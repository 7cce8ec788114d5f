import json

import pytest

from vlnlib.errors import VLNError
from vlnlib.scoring.check import check


def entry(name, *steps):
    return {
        "instr_id": name,
        "trajectory": [s if isinstance(s, list) else [s, 0, 0] for s in steps],
    }


GOOD = [entry("3_0", "n0", "n0", "n1", "n4"), entry("3_1", ["n0"], ["n1"])]


def test_a_submission_is_checked_on_a_split_with_no_goals(command, write):
    assert command("house", "--split", "test", "--check", write(GOOD)) == dict(TL=5.5, episodes=2)
    assert "--check" in command("house", "--split", "test", write(GOOD))
    faults = write([entry("3_0", "n0", "n2"), entry("3_1", "n1")])
    error = command("house", "--split", "test", "--check", faults)
    assert "3_0: it jumps from n0 to n2" in error and "3_1: wrong start: n1, not n0" in error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD[:1], "missing 1 of the 2 episodes of test, such as 3_1"),
        ([GOOD[0], entry("3_1", ["n0"], ["n1", "n2"], ["n3"])], "n1 to n3 .*only the first id"),
        ([GOOD[0], entry("3_1", ["n0"], [])], r"3_1: .*each step as .*not \[\]"),
        ([GOOD[0], {"instr_id": "3_1", "trajectory": ["n0"]}], "3_1: .*each step as .*not 'n0'"),
        ([GOOD[0], {"instr_id": "3_1", "path": [["n0"]]}], "3_1: .*only the fields"),
        ({e["instr_id"]: e for e in GOOD}, "one JSON array"),
        ("\n".join(json.dumps([e]) for e in GOOD), "one JSON array"),
    ],
)
def test_what_the_leaderboard_would_refuse_fails(house, write, content, message):
    with pytest.raises(VLNError, match=message):
        check(house, "test", [write(content)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([GOOD[1]], "A submission needs them all"),
        ([*GOOD, entry("3_1", "n3")], "only an id's first one counts"),
        ([GOOD[0], entry("3_1", ["n0"], ["n1", "n2"])], "other walks in 1 of the episodes"),
    ],
)
def test_what_passes_but_may_surprise_is_warned_of(house, write, content, message):
    with pytest.warns(match=message):
        assert check(house, "test", [write(content)], partial=True)["3_1"] == (0, 1)


def test_streets_are_checked_in_any_layout(command, write):
    walks = {10: ["n0", "n1"], 11: ["n5"]}
    assert command("street", "--split", "dev", "--check", write(walks)) == {"episodes": 2}
    jump = write(walks | {11: ["n5", "n7"]})
    assert "11: it jumps" in command("street", "--split", "dev", "--check", jump)
