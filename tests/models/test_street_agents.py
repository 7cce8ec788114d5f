from dataclasses import replace

import pytest
import torch

from tests.helpers import CPU, tiny
from tests.training.test_training import trained, with_gradients
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.loop import Trainer
from vlnlib.training.rollout import map_tensors, read, sampling_loss, select

BATCH = torch.arange(0, 40, 5)
TWINS = ["l2stop-separate", "l2stop-shared-encoder", "l2stop-shared-decoder"]


def log_p(trainer, tokens=None, change=lambda seen: seen):
    seen = trainer.env.observe(map_tensors(select(trainer.walks, BATCH), lambda x: x[:, :12]))
    memory = read(trainer.agent.eval(), tokens or trainer.tokens[:40:5])
    return trainer.agent(change(seen), memory)[0].log_p


@pytest.mark.parametrize("experiment", ["ga", "rconcat-l2stop", "l2stop-one-branch", *TWINS])
def test_a_whole_walk_at_once_is_the_same_as_a_step_at_a_time(experiment):
    t = trained(experiment, 2, dropout=0.0)
    stepwise = sampling_loss(
        t.agent, t.env, t.tokens[:40:5], select(t.start, BATCH), t.routes[BATCH], 1.0
    )
    whole, steps = (with_gradients(t.agent, loss) for loss in (t.loss(BATCH), stepwise))
    torch.testing.assert_close(whole, steps, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("experiment", "masked"),
    [
        ("ga-l2stop", True),
        ("l2stop-one-branch", True),
        ("l2stop-no-key-points", False),
        ("ga", False),
    ],
)
def test_only_agents_with_key_points_cannot_turn_between_them(experiment, masked):
    trainer = trained(experiment, 1)
    between = log_p(trainer, change=lambda seen: seen._replace(key_point=seen.key_point & False))
    assert (between[..., 1:3].exp().max() == 0) == masked


@pytest.mark.parametrize(
    ("experiment", "shared"),
    [
        ("l2stop-separate", set()),
        ("l2stop-shared-encoder", {"text", "vision"}),
        ("l2stop-shared-decoder", {"first_state", "query", "action", "trajectory", "time"}),
    ],
)
def test_both_branches_train_exactly_the_layers_that_they_share(experiment, shared, tmp_path):
    trainer = trained(experiment, 2)
    names, weights = zip(*trainer.agent.named_parameters(), strict=True)

    def reached(output):
        gradients = torch.autograd.grad(output.sum(), weights, allow_unused=True)
        found = zip(names, gradients, strict=True)
        return {name for name, g in found if g is not None and g.abs().max() > 1e-5}

    stopping = reached(log_p(trainer)[..., 3])
    steering = reached(
        (p := log_p(trainer).double())[:, 0, 1] - p[:, 0, 2] + p[:, 1, 1] - p[:, 1, 2]
    )
    assert {name.split(".")[1] for name in stopping & steering} == shared
    trainer.checkpoint().save(tmp_path / "saved")
    again = Trainer(trainer.config, CPU, Checkpoint.load(tmp_path / "saved"))
    assert torch.equal(log_p(again), log_p(trainer))


@pytest.mark.parametrize(
    ("experiment", "reads", "sees"),
    [
        ("ga", True, True),
        ("rconcat", True, True),
        ("l2stop-blind", True, False),
        ("l2stop-no-instruction", False, True),
    ],
)
def test_a_control_lacks_just_what_its_name_says(experiment, reads, sees, tmp_path):
    trained(experiment, 1).checkpoint().save(tmp_path / "saved")
    trainer = Trainer(
        tiny(experiment, updates=1)[0].config, CPU, Checkpoint.load(tmp_path / "saved")
    )
    first, second = trainer.episodes[:2]

    def opening(episode):
        return trainer.navigator.trace(episode).probabilities[0]

    other_words = replace(first, instruction="stop at the corner")
    other_place = replace(second, instruction=first.instruction)
    assert (not torch.equal(opening(first), opening(other_words))) == reads
    assert (not torch.equal(opening(first), opening(other_place))) == sees
