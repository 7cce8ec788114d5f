"""The training loop. Each update's batch, rate and random numbers follow from its number alone,
so a run that resumes from a checkpoint ends exactly as one that was never interrupted."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import load_dataset
from vlnlib.datasets.district import with_district
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.envs.baselines import demonstrate
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE, score
from vlnlib.models.tuned_model import TunedModel
from vlnlib.progress import progress
from vlnlib.training.batches import Batches, one_cycle
from vlnlib.training.build import build_env, build_navigator, build_optimiser, build_reader
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.device import no_denormals, uses_bfloat16
from vlnlib.training.episodes import check_routes, training_episodes
from vlnlib.training.lesson import Lesson
from vlnlib.training.loading import (
    first_weights,
    load_weights,
    make_tunable,
    saved_reader,
    saved_views,
)
from vlnlib.training.readers import Reader
from vlnlib.training.rollout import select, together

CURVE_POINTS, CHECKPOINT_SECONDS = 10, 20.0
Watcher = Callable[[int, dict[str, float]], None]  # takes an update's number, and some figures


class Trainer:
    """A run in progress: new, or taken up from a checkpoint."""

    def __init__(
        self, config: Config, device: torch.device, saved: Checkpoint | None = None
    ) -> None:
        self.config, self.device, self.dataset = config, device, load_dataset(config.dataset)
        if config.tuning_share and config.tuned_layers and not saved:
            TunedModel(config.encoder, config.tuned_layers, None)  # fail now, not after stage one
        earlier = saved or (first_weights(config) if config.start_from else None)
        world = with_mirror_image(self.dataset) if config.mirror else self.dataset
        world = with_district(world, config.seed) if config.needs_district else world
        usual, extra, made_up = self._parts = training_episodes(config, world)
        self.episodes = usual + extra + made_up
        held_out = [e for split in world.splits if split != "train" for e in world.episodes(split)]
        self.kept = saved_views(earlier, device) if earlier else {}
        self.env = build_env(config, world, self.episodes + held_out, device, self.kept)
        # A language model's cached vectors are those of the whole split, whatever share is used.
        read = usual if config.encoder == "lstm" else world.episodes("train")
        texts = [episode.instruction for episode in read]
        reader = saved_reader(earlier, device) if earlier else build_reader(config, texts, device)
        if config.training_share < 1:
            reader(texts)
        self._read_with(reader)
        self.batches = Batches(config, [len(tokens) for tokens in self.tokens], len(made_up))
        self.start, self.routes = self.env.reset(self.episodes)
        self.walks, self.actions = demonstrate(self.env, self.episodes)
        check_routes(config, self.env, usual, self.walks.pose[: len(usual)])

        torch.manual_seed(config.seed)
        self.navigator = build_navigator(config, self.env, reader, self.episodes[0], device)
        self.agent = self.navigator.agent
        self.optimiser = build_optimiser(config, self.agent)
        self.bfloat16 = saved.progress["bfloat16"] if saved else uses_bfloat16(config, device)
        self.done, self.seconds = 0, 0.0
        self.losses: list[float] = []  # since the curve's last point
        self.curve: list[dict[str, float]] = []
        if saved:
            self._restore(saved)
        elif earlier:
            load_weights(self.navigator, earlier)

    def train(
        self,
        checkpoint: Path | None = None,
        label: str = "training",
        watch: Watcher = lambda update, figures: None,
    ) -> None:
        """Make the remaining updates, saving to `checkpoint` and telling `watch` on the way."""
        total, headline = self.config.updates, HEADLINE[self.config.setting]
        marks = {math.ceil(total * k / CURVE_POINTS) for k in range(1, CURVE_POINTS + 1)}
        due = time.monotonic() + CHECKPOINT_SECONDS
        # A run has one thread, whose own time does not grow when the machine is busy.
        clock = time.thread_time if self.device.type == "cpu" else time.monotonic
        with progress(total=total, initial=self.done, desc=label) as bar:
            while self.done < total:
                began = clock()
                self.losses.append(self.update())
                self.seconds += clock() - began
                watch(self.done, {"train/loss": self.losses[-1]})
                if self.done in marks:
                    self._extend_curve()
                    scores = {
                        k: x for k, x in self.curve[-1].items() if k not in ("update", "loss")
                    }
                    watch(self.done, {f"{self.config.splits[0]}/{k}": x for k, x in scores.items()})
                    bar.set_postfix(
                        {k: self.curve[-1][k] for k in ("loss", headline)}, refresh=False
                    )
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
        (torch.default_generator if self.device.type == "cpu" else torch).manual_seed(seed)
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

    def loss(self, batch: Tensor) -> Tensor:
        agent, env, epsilon = self.agent, self.env, self.epsilon()
        generated = int(batch[0]) >= len(self.episodes) - self.batches.generated
        everything = self.episodes, self.heard, self.start, self.routes, self.walks, self.actions
        lesson = Lesson(agent, env, self.navigator.reader, generated, *everything).part(batch)
        if self.config.kind.loss:
            return self.config.kind.loss(self.config, lesson, epsilon=epsilon)
        return lesson.imitation_loss(epsilon)

    def batch(self) -> Tensor:
        """The numbers of the next update's episodes."""
        return self.batches[self.done]

    def epsilon(self) -> float:
        """The chance of the teacher's action. If it falls, then in a line."""
        share = self.done / self.config.updates
        falling = self.config.epsilon_schedule == "falling"
        return 1 - share * (1 - self.config.epsilon) if falling else self.config.epsilon

    def learning_rates(self) -> list[float]:
        """The agent's rate, and in stage two also the language model's."""
        config = self.config
        tuned = self.done - config.frozen_updates if config.tuning_share else -1
        if config.schedule == "constant":  # as in PRESS, whose stage two slows everything down
            return [config.learning_rate] if tuned < 0 else [config.tuning_rate] * 2
        rates = [config.learning_rate * one_cycle(self.done, config.updates)]
        if tuned >= 0:
            stage_two = config.updates - config.frozen_updates
            rates.append(config.tuning_rate * one_cycle(tuned, stage_two))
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
        """Extra paths are read apart, so that the cached features of the usual data still serve."""
        self.tokens = [x for part in self._parts for x in reader([e.instruction for e in part])]
        self.heard = together(self.episodes, self.tokens, self.config.heard_at_once)

    def _restore(self, saved: Checkpoint) -> None:
        if saved.is_tuned:
            self.begin_tuning()
        load_weights(self.navigator, saved)
        optimiser = self.optimiser.state_dict()
        for key, tensor in saved.part("optimiser").items():
            i, name = key.split(".")
            optimiser["state"].setdefault(int(i), {})[name] = tensor
        self.optimiser.load_state_dict(optimiser)
        self.done, self.seconds = saved.progress["done"], saved.progress["seconds"]
        self.losses, self.curve = saved.progress["losses"], saved.progress["curve"]

    def _extend_curve(self) -> None:
        episodes = self.dataset.episodes(self.config.splits[0])
        scores = score(self.dataset, episodes, self.navigator.paths(episodes, exact=False)).mean()
        point = {"loss": np.mean(self.losses), **scores.to_dict()}
        self.curve.append({"update": self.done} | {k: round(float(v), 4) for k, v in point.items()})
        self.losses = []

    def _diagnosis(self, loss: Tensor) -> str:
        what = "a gradient is not finite" if loss.isfinite() else f"the loss is {loss.item()}"
        for i in self.batch().tolist():
            seen = self.env.observe(select(self.walks, torch.tensor([i])))
            if not all(x.isfinite().all() for x in (self.tokens[i], *seen)):
                return (
                    f"{what}, because the features of episode {self.episodes[i].id} are not finite"
                )
        largest = max(float(p.detach().abs().max()) for p in self.agent.parameters())
        return (
            f"{what}, and the largest weight is {largest:.3g}. "
            f"Try a learning_rate below {self.config.learning_rate}"
            + ", or a lower tuning_rate"
            * (self.done > self.config.frozen_updates)
        )
