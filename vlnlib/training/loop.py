"""The training loop. Each update's batch, rate and random numbers follow from its number alone,
so a run that resumes from a checkpoint ends exactly as one that was never interrupted."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import load_dataset
from vlnlib.envs.baselines import demonstrate
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE, score
from vlnlib.models.language_model import TunedModel
from vlnlib.progress import progress, say
from vlnlib.training.batches import (
    Batch,
    BatchOrder,
    check_routes,
    training_episodes,
    training_world,
)
from vlnlib.training.build import build_env, build_navigator, build_optimiser, build_reader
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.device import no_denormals, uses_bfloat16
from vlnlib.training.loading import (
    first_weights,
    load_weights,
    make_tunable,
    saved_reader,
    saved_views,
)
from vlnlib.training.optimisers import one_cycle
from vlnlib.training.readers import Reader
from vlnlib.training.rollout import select, together

CURVE_POINTS = 10
CHECKPOINT_SECONDS = 20.0
FIRST_SECONDS = 5.0  # of training, from which the time of the rest is estimated
Watcher = Callable[[int, dict[str, float]], None]  # takes an update's number, and some figures


class Trainer:
    """A run in progress: new, or taken up from a checkpoint."""

    def __init__(
        self, config: Config, device: torch.device, saved: Checkpoint | None = None
    ) -> None:
        self.config = config
        self.device = device
        self.dataset = load_dataset(config.dataset)
        if config.tuning_share and config.tuned_layers and not saved:
            TunedModel(config.encoder, config.tuned_layers, None)  # fail now, not after stage one
        initial = saved  # the checkpoint that the weights come from, if any
        if config.start_from and not saved:
            initial = first_weights(config)

        # The episodes, their environment, and the teacher's walks
        world = training_world(config, self.dataset)
        self._groups = training_episodes(config, world)
        own, extra, generated = self._groups
        self.episodes = own + extra + generated
        # What the views fit to the training data, such as a whitening. It is saved with the agent.
        self.kept = saved_views(initial, device) if initial else {}
        self.env = build_env(config, world, self.episodes + world.held_out(), device, self.kept)
        self.start, self.routes = self.env.reset(self.episodes)  # [episodes], [episodes, nodes]
        # The teacher's states [episodes, T + 1], and its actions [episodes, T]
        self.walks, self.actions = demonstrate(self.env, self.episodes)
        check_routes(config, self.env, own, self.walks.pose[: len(own)])

        # The instructions. A language model's vectors are cached for the whole training split.
        fitted_to = own if config.encoder == "lstm" else world.episodes("train")
        texts = [episode.instruction for episode in fitted_to]
        reader = saved_reader(initial, device) if initial else build_reader(config, texts, device)
        if config.training_share < 1:
            reader(texts)  # caches the whole split, so that every share reuses it
        self._read_with(reader)
        self.order = BatchOrder(config, [len(tokens) for tokens in self.tokens], len(generated))

        # A navigator keeps together the agent, its environment, and the reader of its words.
        torch.manual_seed(config.seed)
        self.navigator = build_navigator(config, self.env, reader, self.episodes[0], device)
        self.agent = self.navigator.agent
        self.optimiser = build_optimiser(config, self.agent)
        self.bfloat16 = saved.progress["bfloat16"] if saved else uses_bfloat16(config, device)
        self.done = 0  # updates made so far
        self.seconds = 0.0
        self.losses: list[float] = []  # since the curve's last point
        self.curve: list[dict[str, float]] = []
        if saved:
            self._restore(saved)
        elif initial:
            load_weights(self.navigator, initial)

    def train(
        self,
        checkpoint: Path | None = None,
        label: str = "training",
        watch: Watcher = lambda update, figures: None,
    ) -> None:
        """Make the remaining updates, saving to `checkpoint` and telling `watch` on the way."""
        total = self.config.updates
        marks = {math.ceil(total * k / CURVE_POINTS) for k in range(1, CURVE_POINTS + 1)}
        due = time.monotonic() + CHECKPOINT_SECONDS
        # A run has one thread, whose own time does not grow when the machine is busy.
        clock = time.thread_time if self.device.type == "cpu" else time.monotonic
        first, earlier, told = self.done, self.seconds, False
        if first:
            say(f"{label} resumes after update {first:,} of {total:,}.")
        with progress(total=total, initial=self.done, desc=label) as bar:
            while self.done < total:
                began = clock()
                self.losses.append(self.update())
                self.seconds += clock() - began
                if not told and self.seconds > earlier + FIRST_SECONDS:
                    told = True
                    pace = (self.seconds - earlier) / (self.done - first)
                    _say_time_left(label, pace * (total - self.done))
                watch(self.done, {"train/loss": self.losses[-1]})
                if self.done in marks:
                    scores = self._extend_curve()
                    watch(self.done, {f"{self.config.splits[0]}/{k}": x for k, x in scores.items()})
                    shown = ("loss", HEADLINE[self.config.setting])
                    bar.set_postfix({k: self.curve[-1][k] for k in shown}, refresh=False)
                if checkpoint and (self.done in marks or time.monotonic() > due):
                    began = time.monotonic()
                    self.checkpoint().save(checkpoint)  # slow with a language model, so rarer
                    due = began + max(CHECKPOINT_SECONDS, 50 * (time.monotonic() - began))
                bar.update()

    @no_denormals()
    def update(self) -> float:
        """One step of gradient descent; returns its loss."""
        if self.config.tuning_share and self.done == self.config.frozen_updates:
            self.begin_tuning()
        seed = int(np.random.default_rng([self.config.seed, 0, self.done]).integers(2**62))
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # quicker than seeding every device
        else:
            torch.manual_seed(seed)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            loss = self.loss(self.batch())
        self.optimiser.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.agent.parameters(), self.config.clip or math.inf)
        if not (loss + norm).isfinite():
            raise VLNError(f"training stopped at update {self.done + 1}: {self._diagnosis(loss)}")
        for group, rate in zip(self.optimiser.param_groups, self.learning_rates(), strict=True):
            group["lr"] = rate
        self.optimiser.step()
        self.done += 1
        return loss.item()

    def begin_tuning(self) -> None:
        """Stage two: the language model takes the place of its cached vectors, and learns too."""
        model = make_tunable(self.navigator, self.config.tuned_layers, self.device)
        self.optimiser.add_param_group({"params": model.parameters()})
        self._read_with(self.navigator.reader)

    def loss(self, numbers: Tensor) -> Tensor:
        """On these episodes: imitation of the teacher, unless the agent has a loss of its own."""
        everything = Batch(
            agent=self.agent,
            env=self.env,
            reader=self.navigator.reader,
            generated=int(numbers[0]) >= self.order.real,  # no batch mixes the two kinds
            episodes=self.episodes,
            tokens=self.heard,
            start=self.start,
            routes=self.routes,
            walks=self.walks,
            actions=self.actions,
        )
        batch = everything.part(numbers)
        if self.config.kind.loss:
            return self.config.kind.loss(self.config, batch, epsilon=self.epsilon())
        return batch.imitation_loss(self.epsilon())

    def batch(self) -> Tensor:
        """The indices of the next update's episodes."""
        return self.order[self.done]

    def epsilon(self) -> float:
        """The chance of the teacher's action: constant, or falling evenly from 1 to its setting."""
        config = self.config
        if config.epsilon_schedule == "falling":
            return 1 - self.done / config.updates * (1 - config.epsilon)
        return config.epsilon

    def learning_rates(self) -> list[float]:
        """The agent's rate, and in stage two also the language model's."""
        config = self.config
        in_stage_two = config.tuning_share > 0 and self.done >= config.frozen_updates
        if config.schedule == "constant":  # as in PRESS, whose stage two slows everything down
            return [config.tuning_rate] * 2 if in_stage_two else [config.learning_rate]
        rates = [config.learning_rate * one_cycle(self.done, config.updates)]
        if in_stage_two:
            first = config.frozen_updates
            rates.append(config.tuning_rate * one_cycle(self.done - first, config.updates - first))
        return rates

    def checkpoint(self, resumable: bool = True) -> Checkpoint:
        state = {
            "bfloat16": self.bfloat16,
            "done": self.done,
            "seconds": self.seconds,
            "losses": self.losses,
            "curve": self.curve,
        }
        saved = Checkpoint.of(self.config, self.navigator, state)
        saved.tensors |= {f"views.{name}": x for name, x in self.kept.items()}
        if resumable:
            for i, moments in self.optimiser.state_dict()["state"].items():
                saved.tensors |= {f"optimiser.{i}.{name}": x for name, x in moments.items()}
        return saved

    def _read_with(self, reader: Reader) -> None:
        """Extra paths are read apart, so that the cached features of the own data still serve."""
        self.tokens = [x for group in self._groups for x in reader([e.instruction for e in group])]
        self.heard = list(together(self.episodes, self.tokens, self.config.heard_at_once))
        generated = self._groups[-1]
        if len({episode.path_id for episode in generated}) == len(generated):
            # Each path has only one instruction, so it is heard once, and not repeated.
            first = len(self.episodes) - len(generated)
            self.heard[first:] = self.tokens[first:]

    def _restore(self, saved: Checkpoint) -> None:
        if saved.is_tuned:
            self.begin_tuning()
        load_weights(self.navigator, saved)
        optimiser = self.optimiser.state_dict()
        for key, tensor in saved.part("optimiser").items():
            i, name = key.split(".")
            optimiser["state"].setdefault(int(i), {})[name] = tensor
        self.optimiser.load_state_dict(optimiser)
        self.done = saved.progress["done"]
        self.seconds = saved.progress["seconds"]
        self.losses = saved.progress["losses"]
        self.curve = saved.progress["curve"]

    def _extend_curve(self) -> dict[str, float]:
        """Score the agent on the split that learning curves watch, with no search."""
        episodes = self.dataset.episodes(self.config.splits[0])
        paths = replace(self.navigator, search=None).paths(episodes, exact=False)
        means = score(self.dataset, episodes, paths).mean()
        scores = {name: round(float(mean), 4) for name, mean in means.items()}
        loss = round(float(np.mean(self.losses)), 4)
        self.curve.append({"update": self.done, "loss": loss} | scores)
        self.losses = []
        return scores

    def _diagnosis(self, loss: Tensor) -> str:
        what = "a gradient is not finite" if loss.isfinite() else f"the loss is {loss.item()}"
        for i in self.batch().tolist():
            seen = self.env.observe(select(self.walks, torch.tensor([i])))
            if not all(x.isfinite().all() for x in (self.tokens[i], *seen)):
                return (
                    f"{what}, because the features of episode {self.episodes[i].id} are not finite"
                )
        largest = max(float(p.detach().abs().max()) for p in self.agent.parameters())
        advice = f"Try a learning_rate below {self.config.learning_rate}"
        if self.done > self.config.frozen_updates:
            advice += ", or a lower tuning_rate"
        return f"{what}, and the largest weight is {largest:.3g}. {advice}"


def _say_time_left(label: str, seconds: float) -> None:
    if seconds >= 60:
        say(f"{label} will train for about {seconds / 60:.0f} min, going by its first seconds.")
