import json

import pytest

from vlnlib.cli import main
from vlnlib.scoring.predictions import MAX_STEPS


@pytest.fixture
def entries(houses):
    ids = houses.graph.ids
    return [
        {"instr_id": e.id, "trajectory": [ids[n] for n in e.route]}
        for e in houses.episodes("val_seen")
    ]


@pytest.fixture
def score(tmp_path, capsys):
    def run(content, *options):
        (tmp_path / "mine.json").write_text(json.dumps(content))
        arguments = ["--dataset", "houses", "--split", "val_seen", "--json", *options]
        status = main(["score", *arguments, str(tmp_path / "mine.json")])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err

    return run


@pytest.mark.parametrize(
    "form",
    [
        lambda nodes: nodes,
        lambda nodes: [[node, heading, 0] for node in nodes for heading in (0.0, 0.5)],
        lambda nodes: [nodes[:1], nodes[1:4], *([node] for node in nodes[4:])],
    ],
    ids=["ids", "triples", "nested"],
)
def test_each_form_of_the_routes_scores_in_full(score, entries, form):
    scores = score([e | {"trajectory": form(e["trajectory"])} for e in entries])
    assert scores.pop("TL") > 8 and scores.pop("episodes") == 240
    assert scores == pytest.approx(
        dict(NE=0, OSR=100, SR=100, SPL=100, nDTW=100, SDTW=100, CLS=100)
    )


@pytest.mark.filterwarnings("ignore:.*left out")
def test_partial_scores_the_episodes_that_are_there(score, entries):
    entries[0]["trajectory"].pop()
    some = [*entries[:4], entries[0], {"instr_id": 12, "trajectory": []}]
    assert "missing 236 of the 240 episodes" in score(some)
    assert score(some, "--partial")["SR"] == 75


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda nodes: nodes[1:], "wrong start"),
        (lambda nodes: [nodes[0], nodes[2]], "along no edge"),
        (lambda nodes: [nodes[0], "attic"], "'attic' is not a node"),
        (lambda nodes: [nodes[0], None], "None is not an id"),
        (lambda nodes: [], "the path is empty"),
        (lambda nodes: nodes[0], "must be a list"),
        (lambda nodes: nodes[:1] * (MAX_STEPS + 1), "limit of 10,000 steps"),
    ],
)
def test_an_impossible_trajectory_is_named(score, entries, change, message):
    entries[5]["trajectory"] = change(entries[5]["trajectory"])
    error = score(entries)
    assert message in error and f"mine.json, entry 6: episode {entries[5]['instr_id']}" in error


def test_other_mistakes_are_named(score, entries):
    assert "no field 'trajectory'" in score([{"instr_id": entries[0]["instr_id"]}])
    assert "listed twice" in score(
        [*entries, entries[0] | {"trajectory": entries[0]["trajectory"][:1]}]
    )
    assert "has no episode of houses val_seen" in score(
        [{"instr_id": 1, "trajectory": []}], "--partial"
    )
    assert "no split 'val'" in score(entries, "--split", "val")
    assert "no data set 'r3r'" in score(entries, "--dataset", "r3r")
