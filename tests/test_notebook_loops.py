"""The training loops that notebooks 4 and 7 write out are the library's."""

from itertools import cycle

import nbformat
import pytest
import torch

from tests.helpers import CPU, ROOT, tiny
from vlnlib.models.heads import OneBranch
from vlnlib.study.experiments import plan
from vlnlib.training import Trainer


def loop_of(number):
    """The notebook's imports and its cells with the tag `loop`, executed."""
    cells = nbformat.read(next(ROOT.glob(f"notebooks/{number}_*")), 4).cells
    names = {}
    exec(cells[3].source.removesuffix("viz.use_theme()"), names)
    for cell in (cell for cell in cells if "loop" in cell.metadata.get("tags", ())):
        exec(cell.source, names)
    return names


def assert_same_loss_and_gradient(trainer, notebooks_loss):
    numbers, weights = trainer.batch(), list(trainer.agent.parameters())
    ours = notebooks_loss([trainer.episodes[i] for i in numbers])
    theirs = trainer.loss(numbers)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (ours, theirs)))


@pytest.mark.parametrize("experiment", ["arc", "arc-l2stop"])
def test_notebook_4_has_the_librarys_loss(experiment):
    trainer, loss_of = (
        Trainer(tiny(experiment, dropout=0.0)[0].config, CPU),
        loop_of("04")["loss_of"],
    )
    assert_same_loss_and_gradient(trainer, lambda batch: loss_of(trainer.navigator, batch))


@pytest.mark.parametrize("epsilon", [0.0, 0.6, 1.0])
def test_notebook_7_has_the_librarys_loss(epsilon, monkeypatch):
    """The two draw different amounts of random numbers, so here both get the same coins."""
    trainer = Trainer(tiny("press-lstm", dropout=0.0, epsilon=epsilon)[0].config, CPU)
    loss_of, coins = loop_of("07")["loss_of"], []
    trainer.agent.text.eval()
    monkeypatch.setattr(torch, "rand", lambda count: torch.full([count], next(coins[-1])))
    monkeypatch.setattr(torch, "multinomial", lambda p, _: p[:, :-1].argmax(1, keepdim=True))

    def notebooks_loss(batch):
        coins.append(cycle([0.9, 0.1, 0.1]))
        loss = loss_of(trainer.navigator, batch, epsilon)
        coins.append(cycle([0.9, 0.1, 0.1]))
        return loss

    assert_same_loss_and_gradient(trainer, notebooks_loss)


def test_notebook_4_builds_the_agent_of_the_recorded_runs(town):
    loop = loop_of("04")
    (job,) = plan(["arc"], "study", [0], dataset="town", mirror=False, min_count=3)
    ours, theirs = loop["new_navigator"](town, OneBranch).agent, Trainer(job.config, CPU).agent
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
