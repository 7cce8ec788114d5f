import pytest
import torch

from tests.helpers import CPU
from tests.training.test_training import trained
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.loop import Trainer
from vlnlib.training.optimisers import orthogonalise


@pytest.mark.parametrize("shape", [(9, 4), (4, 4), (4, 9)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    core = u.T @ orthogonalise(u @ torch.tensor([50, 9, 2, 0.5]).diag() @ v) @ v.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
    assert core.diag().min() > 0.65 and core.diag().max() < 1.25


@pytest.mark.parametrize("rank", [1, 8, 128])
def test_orthogonalising_is_five_steps_on_each_singular_value_at_any_rank(rank):
    torch.manual_seed(0)
    matrix = torch.randn(512, rank) * torch.logspace(0, -5, rank) @ torch.randn(rank, 128)
    u, s, v = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    assert (orthogonalise(matrix) - u * s @ v).norm() < 0.005 * s.norm()


def test_muon_resumes_exactly(tmp_path):
    trainer = trained("arc", 3, updates=9, optimiser="muon")
    trainer.checkpoint().save(tmp_path / "saved")
    resumed = Trainer(trainer.config, CPU, Checkpoint.load(tmp_path / "saved"))
    assert [resumed.update() for _ in range(3)] == [trainer.update() for _ in range(3)]
