import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from tests.helpers import ROOT
from vlnlib import plug, study, viz
from vlnlib.cli import main
from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.files import data_root
from vlnlib.scoring import score_file
from vlnlib.training.declarations import AGENTS


def run(name, **changes):
    (found,) = study.get_runs(study.plan([name], **changes))
    return found


@pytest.fixture
def asked():
    """The questions put to the agent "wander". The list may be given an error to raise."""
    questions = []

    @plug.register_text_agent("wander", "rooms", version=1)
    def wander(instruction, history, view, actions, moves=2):
        if questions and isinstance(questions[0], Exception) and len(questions) == 9:
            raise questions.pop(0)
        questions.append((instruction, len(history), view))
        return ("Stop." if len(history) == moves else actions[0]), f"<b>{len(history)}</b>"

    return questions


def test_the_words_are_enough_to_follow_every_instruction_in_the_houses():
    """A reader of the text alone arrives, so each exit's name, side and caption belong together."""
    sides = dict(straight="ahead", ahead="ahead", right="right", left="left")
    sides |= dict(around="behind", behind="behind")
    synonyms = dict(keyboard="piano", basin="sink", fern="plant", tub="bathtub", couch="sofa")
    synonyms |= dict(carpet="rug", light="lamp", bunk="bed")

    @plug.register_text_agent("reader", "rooms")
    def reader(instruction, history, view, actions):
        clauses = instruction.lower().rstrip(".").split(", ")
        if len(history) == len(clauses):
            return "stop"
        words = clauses[len(history)].split()
        side = [f"{sides[word]}, exit" for word in words if word in sides]
        thing = f" a {synonyms.get(words[-1], words[-1])} "
        (line,) = [x for x in view.split("\n") if (x.startswith(side[0]) if side else thing in x)]
        return line.split(", ")[1].split(" (")[0]

    found = run("reader", sample=100)
    assert found.scores("val_unseen").nDTW.tolist() == [100] * 100
    assert found.thoughts("val_unseen") == {} and "legal" not in viz.describe([found], "val_unseen")


def test_on_streets_the_history_tells_what_each_answer_did(town, capsys):
    histories = []

    @plug.register_text_agent("scripted", "streets", version=1)
    def scripted(instruction, history, view, actions):
        assert actions == ["forward", "left", "right", "stop"]
        histories.append(history)
        return [" Forward.", "fly", None, "left", "forward", "stop"][len(history)]

    graph = town.graph
    episode = next(e for e in town.episodes("test") if graph.degree[e.route[1]] == 2)
    found = run("scripted", episode_ids=episode.id)
    start, second = episode.route[:2]
    assert found.episodes("test").path.tolist() == [[start, second, start]]
    metres = f"{torch.tensor(graph.position[start] - graph.position[second]).norm():.0f} m"
    assert histories[-1] == [
        f"You chose forward, and walked {metres}.",
        "Your answer 'fly' was none of the actions.",
        "Your answer '' was none of the actions.",
        "You chose left, and turned round.",
        f"You chose forward, and walked {metres}, to a spot where you had been before.",
    ]
    assert "6 answers were no legal action" in viz.describe([found], "test")
    capsys.readouterr()
    assert main(["results", "scripted", "--profile", "quick", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["answers"], row["illegal_answers"]) == (6, 2)


def test_nothing_is_asked_twice_after_an_error_for_a_larger_sample_or_on_retraining(asked):
    asked.append(ConnectionError("the API is down"))
    with pytest.raises(ConnectionError):
        run("wander", sample=5)
    assert len(asked) == 8
    small, large = run("wander", sample=5), run("wander", sample=8)
    study.get_runs(study.plan(["wander"], sample=8), retrain=True)
    assert len(asked) == len(set(asked)) == 8 * 3
    ids = [set(x.scores("val_unseen").index) for x in (small, large)]
    assert len(ids[0]) == 5 and ids[0] < ids[1]
    assert set(run("wander", sample=5, sample_seed=1).scores("val_unseen").index) != ids[0]
    asked.clear()
    run("wander", sample=5, moves=1)
    study.get_runs(study.plan(["wander"], seeds=[1], sample=5))
    assert len(asked) == 5 * 2 + 5 * 3


def test_a_workers_copy_of_an_agent_finds_the_same_answers(cache):
    """A worker is sent the declaration with its hash as its version."""
    plug.register_text_agent("idle", "rooms")(lambda instruction, history, view, actions: "stop")
    run("idle", sample=2)
    declared = AGENTS["rooms"]["idle"]
    sent = replace(declared, version=declared.identity)
    AGENTS["rooms"].entries["idle"] = sent
    run("idle", sample=3)
    assert len(list(cache.glob("answers/idle/*/*.json"))) == 3


def test_the_commands_know_which_episodes_a_text_agent_walked(asked, tmp_path, capsys):
    sweep = ["sweep", "wander", "moves", "1", "2", "-p", "sample", "8"]
    assert main([*sweep, "--split", "val_seen"]) != 0 and asked == []
    assert main([*sweep, "--plot", str(tmp_path / "moves.png")]) == 0
    assert "moves = 2: " in capsys.readouterr().out
    export = ["export", "wander[sample=8]", str(tmp_path / "walks.json"), "--split", "val_unseen"]
    assert main(export) != 0
    assert "walked 8 of val_unseen's 360" in capsys.readouterr().err
    assert main([*export, "--seed", "1"]) != 0
    assert "train 'wander[sample=8]'" in capsys.readouterr().err
    assert "view in words" in viz.protocol(run("wander", sample=8))


def test_a_sampled_run_is_compared_with_a_whole_one_on_its_own_episodes(asked):
    runs = [run("wander", sample=30, on_split="val_seen"), run("room-teacher")]
    found = study.compare(runs, "room-teacher", "wander", "val_seen", "SR", partial=True)
    assert found.difference.mean == pytest.approx(100 - runs[0].scores("val_seen").SR.mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"episode_ids": "nowhere_0"}, "no val_unseen episode 'nowhere_0'; the nearest"),
        ({"sample": 361}, "there are 360 episodes"),
        ({"sample": -1}, "there are 360 episodes"),
        ({"on_split": "dev"}, "'dev'"),
    ],
)
def test_a_wrong_choice_of_episodes_is_refused_before_any_call(asked, changes, message):
    with pytest.raises(VLNError, match=message):
        run("wander", **changes)
    assert asked == []


def test_an_answer_that_is_not_text_is_an_error():
    plug.register_text_agent("numbers", "rooms")(lambda instruction, history, view, actions: 0)
    with pytest.raises(VLNError, match=r"must return the name of an action.*got 0"):
        run("numbers", sample=1)


def test_thoughts_stay_with_their_nodes_through_a_file(asked, tmp_path):
    found, file = run("wander", sample=3), tmp_path / "walks.json"
    thoughts = found.thoughts("val_unseen")
    assert list(thoughts.values()) == [["<b>0</b>", "<b>1</b>", "<b>2</b>"]] * 3
    first, second, third = found.trajectories("val_unseen")
    a, b, c = second["trajectory"]  # as NavGPT writes it: a step may stand still, or go far
    second |= {"trajectory": [[a], [a], [b, c]], "llm_thought": ["look", "go", "there", "done"]}
    del second["thoughts"], third["thoughts"]
    file.write_text(json.dumps([first, second, third]))
    (imported,) = study.import_runs("file", file, "houses", "val_unseen", partial=True)
    assert imported.thoughts("val_unseen") == {
        first["instr_id"]: thoughts[first["instr_id"]],
        second["instr_id"]: ["look\ngo", "", "there\ndone"],
    }


def test_the_manuals_agent_makes_five_moves_and_stops():
    page, names = (ROOT / "docs/text-agents.md").read_text(encoding="utf-8"), {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    assert names["runs"][0].evaluation("test").answers.tolist() == [6] * 200


@pytest.mark.real_data
def test_the_recorded_zero_shot_scores_are_those_of_the_example_and_of_navgpts_file():
    file = data_root() / "checks/r2r_val_unseen_100_trajectories.json"
    if not file.exists():
        pytest.skip(f"needs {file}")
    theirs = score_file(load_dataset("r2r"), "val_unseen", file, partial=True)
    kept = pd.read_csv(ROOT / "results/zero-shot/navgpt.csv", index_col=0)
    pd.testing.assert_frame_equal(
        kept[theirs.columns], theirs, atol=0.01, check_names=False, check_dtype=False
    )
    recorded = study.Run.load(ROOT / "results/zero-shot/flan-t5").episodes("val_unseen")
    assert recorded.index.equals(theirs.index)
    exec((ROOT / "docs/examples/language_model.py").read_text(encoding="utf-8"), {"__name__": "x"})
    (again,) = study.get_runs(study.plan(["flan-t5"], "study", episode_ids=recorded.index[0]))
    assert again.episodes("val_unseen").path.tolist() == recorded.path[:1].tolist()
