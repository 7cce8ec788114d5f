"""Three instructions, the follower, the ε schedule and extra training paths."""

import json
import math
from dataclasses import replace

import pytest
import torch

from tests.helpers import tiny
from tests.training.test_training import trained
from vlnlib.errors import VLNError
from vlnlib.study.keys import folder_name
from vlnlib.training.rollout import read


@pytest.fixture(scope="module")
def press():
    return trained("press-lstm", 25, instructions=3, learning_rate=0.03, observations="panoramas")


def test_three_instructions_give_the_mean_of_their_contexts(press):
    agent, texts, h = press.agent.eval(), press.tokens[:6], torch.randn(2, 8)
    assert all(a is b for a, b in zip(press.heard[4], texts[3:], strict=True))
    together = read(agent, [tuple(texts[:3]), tuple(texts[3:])])
    alone = [read(agent, [texts[k], texts[k + 3]]) for k in range(3)]
    contexts = [agent.attend_to_words(h, m.words, m.padding)[0] for m in (together, *alone)]
    assert not torch.allclose(contexts[1], contexts[2])
    torch.testing.assert_close(contexts[0], sum(contexts[1:]) / 3)
    torch.testing.assert_close(together.h, sum(memory.h for memory in alone) / 3)


def test_a_path_has_one_walk_and_a_lone_instruction_is_heard_as_it_is(press):
    episodes = press.dataset.episodes("val_unseen")[:60]
    three, one = press.navigator.paths(episodes), replace(press.navigator, heard_at_once=1)
    assert three[::3] == three[1::3] == three[2::3] and three != one.paths(episodes)
    assert press.navigator.paths(episodes[::3]) == one.paths(episodes[::3])


def test_the_follower_keeps_the_likeliest_of_its_three_walks():
    trainer = trained("follower-three", 25, learning_rate=0.03, epsilon=1.0)
    episodes, differed = trainer.dataset.episodes("val_unseen")[:60], False
    kept = trainer.navigator.paths(episodes)
    alone = replace(trainer.navigator, likeliest_of=1).paths(episodes)
    odds = [float(trainer.navigator.trace(e).probabilities.amax(1).prod()) for e in episodes]
    for k in range(0, 60, 3):
        assert kept[k : k + 3] == [alone[max(range(k, k + 3), key=odds.__getitem__)]] * 3
        differed |= kept[k : k + 3] != alone[k : k + 3]
    assert differed


def test_the_followers_words_know_only_what_comes_after_them():
    text = trained("follower", 1).agent.text.eval()
    first, second = text(torch.tensor([[2, 3, 4, 0], [5, 3, 4, 9]]), torch.tensor([3, 3])).words
    torch.testing.assert_close(first[1:3], second[1:3])
    assert not torch.allclose(first[0], second[0])


def test_a_falling_epsilon_goes_from_1_to_its_setting():
    trainer, seen = trained("press-lstm", 0, updates=4, epsilon=0.2, epsilon_schedule="falling"), []
    for _ in range(4):
        seen.append(trainer.epsilon())
        trainer.update()
    assert seen == pytest.approx([1, 0.8, 0.6, 0.4])


def write_paths(file, houses, *routes):
    entries = [
        dict(path_id=1, path=[houses.graph.ids[n] for n in r], heading=math.pi, instructions=["go"])
        for r in routes
    ]
    file.write_text(json.dumps(entries))
    return str(file)


def test_extra_paths_are_trained_on_and_keyed_by_their_content(houses, tmp_path):
    usual = houses.episodes("train")
    file = write_paths(tmp_path / "speaker.json", houses, usual[0].route[::-1])
    trainer = trained("press-lstm", 1, extra_paths=file, instructions=3)
    assert trainer.episodes[:-1] == usual == houses.episodes("train")
    assert trainer.routes[-1, -1] == usual[0].route[0] and len(trainer.heard[-1][2]) == 1
    trainer.config = trainer.config.replace(epsilon=1.0)
    trainer.agent.eval()
    # Both routes have as many steps, so each makes half of the batch's loss.
    alone = [trainer.loss(torch.tensor([k])).item() for k in (0, len(usual))]
    assert alone[0] != pytest.approx(alone[1])
    both = trainer.loss(torch.tensor([0, len(usual)])).item()
    assert both == pytest.approx(sum(alone) / 2, rel=1e-4)
    before = folder_name(tiny("press-lstm", extra_paths=file)[0])
    write_paths(tmp_path / "speaker.json", houses, usual[0].route)
    assert folder_name(tiny("press-lstm", extra_paths=file)[0]) != before


def test_bad_extra_paths_are_refused_by_name(houses, tmp_path):
    seen, unseen = (houses.episodes(split)[0].route for split in ("train", "val_unseen"))
    cases = {
        "is not a training building": [unseen],
        "joined by edges": [(seen[0], unseen[0])],
        "two different paths": [seen, seen[::-1]],
    }
    for message, routes in cases.items():
        with pytest.raises(VLNError, match=rf"speaker\.json, path 1: .*{message}"):
            trained(
                "press-lstm", 1, extra_paths=write_paths(tmp_path / "speaker.json", houses, *routes)
            )
    with pytest.raises(VLNError, match=r"cannot read .*absent\.json"):
        folder_name(tiny("press-lstm", extra_paths=str(tmp_path / "absent.json"))[0])
