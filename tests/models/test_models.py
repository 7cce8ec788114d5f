import math
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from vlnlib.models import FastARC
from vlnlib.models.encoders import InstructionEncoder, Whitening
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.models.hub import SMALL_BERT, SMALL_GPT
from vlnlib.models.language_model import LanguageModel
from vlnlib.models.layers import LSTM, Dropout, attend
from vlnlib.models.streets import ACTION_WIDTH, ARC


def test_losses_by_hand():
    log_p, target = torch.tensor([[0.6, 0.2, 0.1, 0.1]] * 2).log(), torch.tensor([1, 3])
    assert OneBranch(1).loss(log_p, target).tolist() == pytest.approx(
        [-math.log(0.2), -math.log(0.1)]
    )
    turn, stop = -0.6 * math.log(0.2 / 0.9) - 0.4 * math.log(0.9), -0.4 * 20 * math.log(0.1)
    assert L2Stop(1).loss(log_p, target).tolist() == pytest.approx([turn, stop])


def test_l2stop_stops_by_its_threshold_not_by_the_likeliest_action():
    log_p = torch.tensor([[0.1, 0.3, 0.2, 0.4]]).log()
    choices = [
        head.choose(log_p).item() for head in (OneBranch(1), L2Stop(1), L2Stop(1, threshold=0.3))
    ]
    assert choices == [3, 1, 3]


def test_the_stop_branch_ignores_the_move_scores():
    head, state = L2Stop(4), torch.randn(2, 4)
    a, b = (head(state, scale * torch.randn(2, 3)).exp() for scale in (1, 9))
    assert torch.equal(a[:, -1], b[:, -1])
    torch.testing.assert_close(b.sum(1), torch.ones(2))


def test_attention_by_hand_skips_padding():
    items = torch.tensor([[[1.0, 0], [0, 1], [9, 9]]])
    result, weights = attend(
        torch.tensor([[math.log(3), 0]]), items, torch.tensor([[False, False, True]])
    )
    assert weights[0].tolist() == pytest.approx([0.75, 0.25, 0])
    assert result[0].tolist() == pytest.approx([0.75, 0.25])


def small_arc(kind):
    torch.manual_seed(0)
    text = InstructionEncoder(nn.Identity(), 3, 2)
    arc = kind(text, nn.Identity(), OneBranch, view_width=2, hidden=5).double()
    nn.init.normal_(arc.query.weight)
    return arc


def test_arcs_fast_path_has_the_values_and_gradients_of_its_plain_loop():
    arc, padding = small_arc(FastARC), torch.tensor([[False, False, False], [False, False, True]])
    shapes = (2, 3, 4), (2, 6, 2 + ACTION_WIDTH), (2, 5), (2, 5)
    inputs = [torch.randn(*shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    words, seen, h, c = inputs
    fast = arc.attend_and_remember(words, padding, seen, h, c)
    plain = ARC.attend_and_remember(arc, words, padding, seen, h, c)
    torch.testing.assert_close(fast, plain)
    assert plain[2].requires_grad and not fast[2].requires_grad  # so they are two ways
    leaves = [*inputs, *arc.query.parameters(), *arc.trajectory.parameters()]
    pulls = [torch.randn_like(x) for x in plain[:2]]
    torch.testing.assert_close(*(torch.autograd.grad(x[:2], leaves, pulls) for x in (fast, plain)))


def test_an_lstm_gives_the_same_states_when_it_skips_the_padding():
    lstm, x, lengths = LSTM(3, 4), torch.randn(9, 12, 3), torch.tensor([2, 12, 1, 3, 5, 2, 1, 7, 4])
    real = torch.arange(12) < lengths[:, None]
    states = lstm.states(x, lengths)
    torch.testing.assert_close(states[real], lstm(x)[0][real])
    assert not states[2, 2:].any()  # it has not read that far


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_an_lstm_leaves_mixed_precision_on_its_own_device(device, monkeypatch):
    """No GPU is needed: the input only claims to be on one."""
    seen, x = [], Mock(device=torch.device(device), to=torch.ones(1, 1, 1).bfloat16().to)

    def forward(self, x, state):
        seen.append((torch.is_autocast_enabled(device), x.dtype))

    monkeypatch.setattr(nn.LSTM, "forward", forward)
    torch.set_autocast_enabled(device, True)
    try:
        LSTM(1, 1)(x)
    finally:
        torch.set_autocast_enabled(device, False)
    assert seen == [(False, torch.float32)]


@pytest.mark.parametrize("chance", [0.1, 0.5, 0.8])
def test_dropout_drops_its_share_of_values_independently_and_keeps_the_mean(chance):
    torch.manual_seed(0)
    dropout, ones = Dropout(chance), torch.ones(40_001, 5)
    left = dropout(ones)
    assert left.unique().tolist() == pytest.approx([0, 1 / (1 - chance)])
    assert (left == 0).float().mean(0).tolist() == pytest.approx([chance] * 5, abs=0.01)
    torch.testing.assert_close(left.T.corrcoef(), torch.eye(5), atol=0.02, rtol=0)
    assert dropout.eval()(ones) is ones


def test_an_instruction_reads_the_same_in_any_batch():
    encoder, tokens = InstructionEncoder(nn.Identity(), 3, 5), torch.randn(2, 7, 3)
    both, alone = encoder(tokens, torch.tensor([7, 4])), encoder(tokens[1:, :4], torch.tensor([4]))
    torch.testing.assert_close(
        (both.words[1, :4], both.summary[1]), (alone.words[0], alone.summary[0])
    )
    assert both.padding.sum(1).tolist() == [0, 3]


def test_whitening_keeps_the_main_directions_with_unit_variance():
    torch.manual_seed(0)
    vectors = 7 + torch.randn(4000, 3) * torch.tensor([0.1, 5, 2])
    whitening = Whitening.fit(vectors, 2)
    torch.testing.assert_close(whitening(vectors).T.cov(), torch.eye(2), atol=1e-2, rtol=0)
    assert whitening.projection.argmax(0).tolist() == [2, 1]


@pytest.mark.parametrize(("name", "looks_ahead"), [(SMALL_BERT, True), (SMALL_GPT, False)])
def test_real_language_models(name, looks_ahead):
    model = LanguageModel(name)
    texts = ["turn left now", "turn left later", "", "go on " * 200]
    now, later, empty, long = model.embed(texts)
    word = model.tokens(texts[0]).index("left")
    assert ((now[word] - later[word]).norm() > 1e-2) == looks_ahead
    assert len(empty) > 0 and len(long) == 80
