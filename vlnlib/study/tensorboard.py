"""Showing a run's loss and learning curve in TensorBoard while it trains."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlnlib.study.extras import require
from vlnlib.training.loop import Watcher


@contextmanager
def watcher(folder: Path | None, run: str, done: int) -> Iterator[Watcher]:
    """Writes under `folder`, if there is one. What was logged after update `done` is dropped."""
    if folder is None:
        yield lambda update, figures: None
        return
    require("tensorboard", "--tensorboard")
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder / run), purge_step=done + 1, flush_secs=5) as writer:

        def watch(update: int, figures: dict[str, float]) -> None:
            for name, value in figures.items():
                writer.add_scalar(name, value, update)

        yield watch
