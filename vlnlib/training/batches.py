"""Which episodes each update trains on, and how fast. Both follow from its number alone."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vlnlib.training.config import Config

SORTED_BATCHES = 8  # batches drawn together and sorted by length, which saves padding


def one_cycle(done: int, updates: int) -> float:
    """A share of the peak rate: up in a line over the first tenth, then down along a cosine."""
    share = (done + 0.5) / updates
    return min(10 * share, (1 + math.cos(math.pi * share)) / 2)


class Batches:
    """`lengths` are those of all the training instructions. The last `generated` are made up."""

    def __init__(self, config: Config, lengths: Sequence[int], generated: int) -> None:
        self.config, self.lengths, self.generated = config, torch.tensor(lengths), generated
        self._epoch: tuple[tuple[int, int], list[Tensor]] = ((-1, 0), [])

    def __getitem__(self, update: int) -> Tensor:
        """The episodes' numbers. Each epoch deals out every real episode once.

        Generated episodes, if any, take the place of half of the batches.
        """
        config, count = self.config, len(self.lengths) - self.generated
        size, random = config.batch_size, np.random.default_rng([config.seed, 2, update])
        made_up = {
            "falling": random.random() > update / config.updates,
            "first": update < config.updates / 2,
            "alternating": update % 2 == 0,
        }
        if self.generated and made_up[config.generated_schedule]:
            first = int(random.integers(self.generated))  # neighbours are of similar length
            return count + torch.arange(first, first + size) % self.generated
        if update >= config.frozen_updates:
            size = config.tuning_batch_size or size
        if self.generated and config.generated_schedule == "alternating":
            update //= 2  # or else every epoch would lose half of its batches
        epoch, position = divmod(update, math.ceil(count / size))
        if self._epoch[0] != (epoch, size):
            random = np.random.default_rng([config.seed, 1, epoch])
            pools = torch.from_numpy(random.permutation(count)).split(size * SORTED_BATCHES)
            by_length = (pool[self.lengths[pool].argsort(stable=True)] for pool in pools)
            batches = [batch for pool in by_length for batch in pool.split(size)]
            self._epoch = (epoch, size), [batches[i] for i in random.permutation(len(batches))]
        return self._epoch[1][position]
