"""Rates of stepping, scoring and training. Times are the process's CPU time."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from random import Random
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import agents, simulators
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.envs import IGNORE
from vlnlib.envs.baselines import demonstrate, random_paths
from vlnlib.metrics import score
from vlnlib.models.language_model import LanguageModel
from vlnlib.study import plan
from vlnlib.training.build import build_optimiser
from vlnlib.training.device import no_denormals, product_seconds
from vlnlib.training.loop import Trainer

Rows = list[dict[str, Any]]
CPU = torch.device("cpu")


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median of some runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return median(times)


def speed(setting: str, profile: str) -> list[Rows]:
    experiment, views = (
        ("arc-l2stop", "places") if setting == "streets" else ("press-bert", "captions")
    )
    trainer = Trainer(plan([experiment], profile, observations=views)[0].config, CPU)
    dataset = with_mirror_image(trainer.dataset) if trainer.config.mirror else trainer.dataset
    world = simulators.World(dataset, trainer.env.views.numpy() if setting == "rooms" else None)  # type: ignore[attr-defined]
    for _ in range(150):  # an untrained agent's walks are not typical of a run
        trainer.update()
    rates = [*_stepping(trainer, world), _scoring(trainer, world), _training(trainer, world)]
    rows = [
        {"": name, "baseline": slow, "vlnlib": fast, "ratio": fast / slow}
        for name, slow, fast in rates
    ]
    return [rows, [{"of a training step": k, "value": v} for k, v in _efficiency(trainer).items()]]


def _stepping(trainer: Trainer, world: simulators.World) -> Iterator[tuple[str, float, float]]:
    """Replaying the teacher's actions with an observation at each step. Padding is not counted."""
    env, streets = trainer.env, trainer.config.setting == "streets"
    simulator: Any = simulators.StreetSimulator if streets else simulators.RoomSimulator
    for size in (trainer.config.batch_size, 1024):
        episodes = Random(0).sample(trainer.episodes, size)
        start, actions = env.reset(episodes)[0], demonstrate(env, episodes)[1]
        columns = actions.masked_fill(actions == IGNORE, env.stop).T.contiguous().unbind()
        lists = [
            [simulator.stop if a == env.stop else a for a in row if a != IGNORE]
            for row in actions.tolist()
        ]

        def batched(state: Any = start, columns: Any = columns) -> None:
            for action in columns:
                env.observe(state)
                state = env.step(state, action)

        def one_by_one(episodes: Any = episodes, lists: Any = lists) -> None:
            for episode, row in zip(episodes, lists, strict=True):
                walker = simulator(world, episode)
                for action in row:
                    walker.observe()
                    walker.step(action)

        steps = sum(map(len, lists))
        slow = steps / seconds(one_by_one, 3)
        yield f"steps/s, batch {size}", slow, steps / seconds(batched, 21)
        if size == trainer.config.batch_size and trainer.config.epsilon == 1:
            walks = demonstrate(env, episodes)[0]  # made once per run
            yield (
                f"steps/s, batch {size}, as in teacher forcing",
                slow,
                steps / seconds(partial(env.observe, walks), 21),
            )


def _scoring(trainer: Trainer, world: simulators.World) -> tuple[str, float, float]:
    """The agent's own paths. Neither side's time counts building its graph or distance tables."""
    dataset, split = trainer.dataset, trainer.config.splits[1]
    episodes, streets = dataset.episodes(split), dataset.setting == "streets"
    paths = (
        trainer.navigator.paths(episodes, exact=False)
        if streets
        else random_paths(trainer.env, episodes)
    )
    plain, every = (simulators.street_scores, 16) if streets else (simulators.room_scores, 1)
    sample = list(zip(episodes, paths, strict=True))[::every]
    slow = len(sample) / seconds(lambda: [plain(world, e.route, path) for e, path in sample], 3)
    return (
        f"episodes/s, scoring {split}",
        slow,
        len(episodes) / seconds(partial(score, dataset, episodes, paths), 9),
    )


def _training(trainer: Trainer, world: simulators.World) -> tuple[str, float, float]:
    config, agent, random = trainer.config, trainer.agent, Random(0)
    reader: Any = trainer.navigator.reader
    loss: Any = agents.arc_l2stop_loss
    if config.setting == "rooms":
        reader = partial(
            agents.language_model_tokens, LanguageModel(config.encoder), reader.whitening
        )
        loss = partial(agents.press_loss, epsilon=config.epsilon)
    optimiser = build_optimiser(config, agent)
    optimiser.param_groups[0]["lr"] = 1e-4

    @no_denormals()
    def plain() -> None:
        optimiser.zero_grad()
        loss(agent, world, random.sample(trainer.episodes, config.batch_size), reader).backward()
        torch.nn.utils.clip_grad_norm_(agent.parameters(), config.clip)
        optimiser.step()

    slow = seconds(plain, 15 if config.setting == "streets" else 2)
    fast = seconds(lambda: [trainer.update() for _ in range(10)], 3) / 10
    return "episodes/s, training", config.batch_size / slow, config.batch_size / fast


def _efficiency(trainer: Trainer) -> dict[str, float]:
    """The model is the agent's forward pass, its loss, the backward pass and the optimiser."""
    inside = [0.0]

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            began = time.process_time()
            result = function(*arguments, **options)
            inside[0] += time.process_time() - began
            return result

        return call

    def updates() -> None:
        for _ in range(20):
            trainer.update()

    agent, first = trainer.agent, trainer.done
    model = [(agent, "read"), (agent, "forward"), (agent.head, "loss"), (torch.Tensor, "backward")]
    with ExitStack() as stack:
        for owner, name in [
            *model,
            (torch.nn.utils, "clip_grad_norm_"),
            (trainer.optimiser, "step"),
        ]:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        total = seconds(updates, 1)
    trainer.done = first  # the same batches again; the counter sees neither oneDNN nor NumPy
    with (
        patch.object(torch.Tensor, "is_cpu", False),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        updates()
    reached = counter.get_total_flops() / total / 1e9
    full, half = (product_seconds((512, 512, 512), t, CPU) for t in (torch.float32, torch.bfloat16))
    peak = 2 * 512**3 / full / 1e9
    return {
        "time outside the model, %": 100 * (1 - inside[0] / total),
        "GFLOP/s": reached,
        "GFLOP/s of a 512³ matrix product": peak,
        "share of that rate, %": 100 * reached / peak,
        "that product's rate in bfloat16, % of float32": 100 * full / half,
    }
