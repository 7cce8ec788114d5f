import pytest
import torch

from tests.helpers import CPU
from vlnlib.errors import VLNError
from vlnlib.training.device import pick_device


def test_a_gpu_is_taken_only_if_pytorch_can_run_on_it(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nMore advice")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    assert pick_device("auto") == pick_device("cuda") == torch.device("cuda")
    assert pick_device("cpu") == CPU

    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.warns(UserWarning, match=r"no kernel image is available\), so the CPU is used"):
        assert pick_device("auto") == CPU
    with pytest.raises(VLNError, match=r"'cuda': PyTorch .* cannot run on this GPU"):
        pick_device("cuda")
