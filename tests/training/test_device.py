import pytest
import torch
from torch.torch_version import TorchVersion

from tests.helpers import CPU
from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent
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


def test_apples_gpu_needs_a_pytorch_that_can_cut_views_on_it(monkeypatch):
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.9.1"))
    with pytest.raises(VLNError, match=r"needs PyTorch 2\.13, and this is 2\.9\.1"):
        pick_device("mps")
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.13.0"))
    assert pick_device("mps") == torch.device("mps")


def test_a_copy_of_an_agent_has_its_lstms_flattened_for_cudnn(monkeypatch):
    agent, flattened = Agent(), []
    agent.text = torch.nn.LSTM(2, 2)
    monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", lambda self: flattened.append(self))
    copied = agent.copy_for_testing()
    assert flattened == [copied.text] and agent.training and not copied.training
