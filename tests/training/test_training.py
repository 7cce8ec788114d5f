import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

from benchmarks import agents
from benchmarks.simulators import World
from tests.helpers import CPU, tiny
from vlnlib.errors import VLNError
from vlnlib.models.hub import SMALL_BERT
from vlnlib.models.language_model import LanguageModel
from vlnlib.training import device
from vlnlib.training.batches import share_of
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.loop import Trainer
from vlnlib.training.rollout import sampling_loss, select, stochastic_sampling


def trained(experiment, steps=5, **changes):
    trainer = Trainer(tiny(experiment, **{"updates": steps} | changes)[0].config, CPU)
    for _ in range(steps):
        trainer.update()
    return trainer


def with_gradients(agent, loss):
    return loss, torch.autograd.grad(loss, list(agent.parameters()))


@pytest.mark.parametrize(
    ("experiment", "views"), [("arc-l2stop", "places"), ("press-bert-tf", "captions")]
)
def test_loss_and_gradients_match_the_plain_baseline_and_the_stepwise_rollout(experiment, views):
    trainer, batch = trained(experiment, observations=views, dropout=0.0), torch.arange(0, 60, 5)
    agent, reader, episodes = trainer.agent, trainer.navigator.reader, trainer.episodes[:60:5]
    if views == "places":
        plain, tolerance = (
            agents.arc_l2stop_loss(agent, World(trainer.dataset), episodes, reader),
            1e-5,
        )
    else:  # the cache holds float16
        rerun = partial(agents.language_model_tokens, LanguageModel(SMALL_BERT), reader.whitening)
        world = World(trainer.dataset, trainer.env.views.numpy())
        plain, tolerance = agents.press_loss(agent, world, episodes, rerun, 1.0), 1e-4
    ours = with_gradients(agent, trainer.loss(batch))
    torch.testing.assert_close(ours, with_gradients(agent, plain), atol=tolerance, rtol=1e-3)
    start, routes = select(trainer.start, batch), trainer.routes[batch]
    stepwise = sampling_loss(agent, trainer.env, trainer.tokens[:60:5], start, routes, 1.0)
    torch.testing.assert_close(ours, with_gradients(agent, stepwise), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("epsilon", [0.0, 0.6, 1.0])
def test_epsilon_is_the_chance_of_the_teachers_action(epsilon):
    torch.manual_seed(0)
    log_p = torch.tensor([[0.0, 0.25, 0.75]]).log().expand(20_000, -1)
    shares = (
        stochastic_sampling(log_p, torch.zeros(20_000, dtype=torch.long), epsilon).bincount(
            minlength=3
        )
        / 20_000
    )
    assert shares.tolist() == pytest.approx(
        [epsilon, 0.25 * (1 - epsilon), 0.75 * (1 - epsilon)], abs=0.015
    )


@pytest.mark.parametrize("experiment", ["arc", "press-lstm", "scout-streets", "scout-rooms"])
def test_paths_depend_on_neither_the_batch_size_nor_the_route(experiment):
    trainer = trained(experiment, 60, learning_rate=0.02)
    navigator, episodes = trainer.navigator, trainer.dataset.episodes(trainer.config.splits[1])[:30]
    paths = navigator.paths(episodes)
    assert sum(map(len, paths)) > 2 * len(paths)
    assert (
        navigator.paths(episodes, batch_size=1) == navigator.paths(episodes, batch_size=7) == paths
    )
    assert navigator.paths([replace(e, route=e.route[:1]) for e in episodes]) == paths


def test_an_epoch_visits_every_episode_once():
    trainer, seen = trained("arc", 1, batch_size=64), []
    for trainer.done in range(45, 90):
        seen += trainer.batch().tolist()
    assert sorted(seen) == list(range(2823))


def test_a_loss_that_is_not_finite_stops_the_run_with_its_cause():
    with pytest.raises(VLNError, match=r"stopped at update \d.*learning_rate below 1e\+30"):
        trained("press-lstm", 9, learning_rate=1e30)
    trainer = trained("arc", 1)
    trainer.env.views.table[:] = torch.nan
    with pytest.raises(
        VLNError, match=r"the loss is nan, because the features of episode train-\d+"
    ):
        trainer.update()


@pytest.mark.parametrize("experiment", ["arc-l2stop", "press-lstm", "scout-rooms"])
def test_mixed_precision_gives_nearly_the_same_loss(experiment):
    full, half = (
        trained(experiment, 1, precision=p, dropout=0.0, epsilon=1.0).update()
        for p in ("float32", "bfloat16")
    )
    assert half != full and half == pytest.approx(full, rel=0.05)


def test_auto_precision_keeps_its_first_measurement(monkeypatch):
    config = Config(precision="auto")
    monkeypatch.setattr(device, "product_seconds", lambda shape, dtype, _: dtype.itemsize)
    assert device.uses_bfloat16(config, CPU)
    monkeypatch.setattr(device, "product_seconds", lambda *_: 1)
    assert device.uses_bfloat16(config, CPU)
    assert not device.uses_bfloat16(config.replace(hidden=9), CPU)


def test_an_absent_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert device.pick_device("auto") == CPU
    with pytest.raises(VLNError, match="'cuda': PyTorch finds no such device"):
        device.pick_device("cuda")


def test_checkpoints_load_strictly(tmp_path):
    trainer, path = trained("arc", 1), tmp_path / "c.safetensors"
    trainer.checkpoint().save(path)
    saved = Checkpoint.load(path)
    assert saved.config == trainer.config and "corner" in saved.vocabulary
    del saved.tensors["agent.query.weight"]
    with pytest.raises(VLNError, match=r"query\.weight"):
        Trainer(saved.config, CPU, saved)
    whole = path.read_bytes()
    for damaged in (whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1])):
        path.write_bytes(damaged)
        with pytest.raises(VLNError, match=r"c\.safetensors is damaged"):
            Checkpoint.load(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(hiden=3), "no setting 'hiden'"),
        (dict(hidden="3"), "hidden = '3'"),
        (dict(updates=True), "updates = True"),
        (dict(epsilon=1.5), "epsilon = 1.5"),
        (dict(learning_rate=float("nan")), "learning_rate = nan"),
        (dict(dataset="mars"), "no data set 'mars'"),
        (dict(dataset="r2r"), "no room agent 'arc'"),
        (dict(branches="separate"), "needs ARC with the L2STOP head"),
        (dict(match_words=True), "no setting 'match_words' for the agent 'arc'"),
        (dict(agent="scout", odometry=True), "no setting 'odometry' for the agent 'scout'"),
        (dict(agent="scout", match_words=True, blind=True), "needs the lstm encoder, views"),
        (dict(agent="arc", retold=True), "retold = True"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(VLNError, match=message):
        Config(**settings)


def test_a_checkpoint_that_is_replaced_while_it_is_read_is_not_taken_for_damaged(
    tmp_path, monkeypatch
):
    path, config, read = tmp_path / "checkpoint", Config(agent="arc"), Path.read_bytes

    def save(done):
        Checkpoint(config, {"x": torch.full((done,), 1.0)}, [], {"done": done}).save(path)

    save(1)
    monkeypatch.setattr(Path, "read_bytes", lambda self: (read(self), save(2))[0])
    first, second = Checkpoint.load(path), Checkpoint.load(path)
    assert [(x.progress["done"], len(x.tensors["x"])) for x in (first, second)] == [(1, 1), (2, 2)]


def test_a_share_of_the_routes_keeps_whole_routes_and_hides_the_others_words(houses):
    train = houses.episodes("train")
    few, more = share_of(train, 0.01), share_of(train, 0.25)
    routes = [len({episode.path_id for episode in part}) for part in (train, few, more)]
    assert routes[1:] == [math.ceil(share * routes[0]) for share in (0.01, 0.25)]
    assert set(few) < set(more) and len(few) == 3 * routes[1] and share_of(train, 1) == list(train)
    scarce, whole = (trained("press-lstm", 1, training_share=share) for share in (0.01, 1.0))
    assert scarce.episodes == few
    assert set(scarce.navigator.reader.words) < set(whole.navigator.reader.words)
