"""The baseline's training losses: vlnlib's own layers and weights, driven the way the field does.

Each step asks every simulator for its observation and its teacher, and encodes what it gets. The
text goes through a packed LSTM, and the language model runs on every batch.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from benchmarks.simulators import RoomSimulator, StreetSimulator, World
from vlnlib.datasets import Episode


def encode(agent: Any, tokens: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    text, lengths = agent.text, torch.tensor([len(t) for t in tokens])
    lstm = torch.nn.LSTM(
        text.onward.input_size, text.onward.hidden_size, bidirectional=True, device="meta"
    )
    weights = dict(text.onward.named_parameters())
    weights |= {f"{name}_reverse": w for name, w in text.backward.named_parameters()}
    packed = pack_padded_sequence(
        text.embed(pad_sequence(list(tokens))), lengths, enforce_sorted=False
    )
    states, (last, _) = torch.func.functional_call(lstm, weights, (packed,))
    words = pad_packed_sequence(states, batch_first=True)[0]
    return words, torch.arange(words.shape[1]) >= lengths[:, None], torch.cat(list(last), -1)


def attend(query: Tensor, items: Tensor, padding: Tensor | None = None) -> Tensor:
    scores = items.bmm(query[:, :, None])[:, :, 0]
    if padding is not None:
        scores = scores.masked_fill(padding, -torch.inf)
    return scores.softmax(1)[:, None].bmm(items)[:, 0]


def arc_l2stop_loss(agent: Any, world: World, episodes: Sequence[Episode], reader: Any) -> Tensor:
    """Teacher forcing, with equations 1 to 7 written out."""
    words, padding, summary = encode(agent, reader([episode.instruction for episode in episodes]))
    words = agent.dropout(torch.nn.functional.layer_norm(words, words.shape[-1:]))
    h, c = agent.first_state(summary).chunk(2, -1)
    h, head = h.tanh(), agent.head
    simulators = [StreetSimulator(world, episode) for episode in episodes]
    action, live = torch.full((len(episodes),), 3), torch.ones(len(episodes), dtype=torch.bool)
    total, count = torch.tensor(0.0), 0
    for t in range(55):
        v = agent.dropout(
            agent.vision(torch.from_numpy(np.stack([s.observe() for s in simulators])))
        )
        x = attend(agent.query(h), words, padding)
        h, c = agent.trajectory(torch.cat([x, v, agent.action(action)], 1), (h, c))
        state = torch.cat([agent.dropout(h), agent.time(torch.full_like(action, t))], 1)
        action = torch.tensor([s.teacher() for s in simulators])
        steers = live & (action != 3) & torch.tensor([s.is_key_point() for s in simulators])
        direction = cross_entropy(
            agent.direction_decider(state)[steers], action[steers], reduction="sum"
        )
        weight = torch.tensor([1, head.stop_weight])
        stop = cross_entropy(
            head.stop_indicator(state)[live], (action == 3)[live].long(), weight, reduction="sum"
        )
        total = total + head.direction_weight * direction + (1 - head.direction_weight) * stop
        count += int(live.sum())
        for simulator, chosen in zip(simulators, action.tolist(), strict=True):
            simulator.step(chosen)
        if not (live := live & (action != 3)).any():
            break
    return total / count


def language_model_tokens(model: Any, whitening: Any, texts: Sequence[str]) -> list[Tensor]:
    inputs = model.tokenizer(
        list(texts), padding=True, truncation=True, max_length=80, return_tensors="pt"
    )
    with torch.no_grad():
        vectors = whitening(model.model(**inputs).last_hidden_state)
    return [v[:n] for v, n in zip(vectors, inputs["attention_mask"].sum(1), strict=True)]


def press_loss(
    agent: Any, world: World, episodes: Sequence[Episode], reader: Any, epsilon: float
) -> Tensor:
    words, padding, summary = encode(agent, reader([episode.instruction for episode in episodes]))
    words, h, c = agent.dropout(words), agent.first_h(summary).tanh(), agent.first_c(summary)
    simulators = [RoomSimulator(world, episode, agent.angle_repeats) for episode in episodes]
    previous, live = (
        torch.zeros(len(episodes), agent.width),
        torch.ones(len(episodes), dtype=torch.bool),
    )
    total, count = torch.tensor(0.0), 0
    for _ in range(8):
        panoramas, options = zip(*(s.observe() for s in simulators), strict=True)
        candidates = pad_sequence([torch.from_numpy(o) for o in options], batch_first=True)
        stop = candidates.shape[1]
        absent = torch.arange(stop) >= torch.tensor([len(o) for o in options])[:, None]
        s = attend(agent.view_query(h), torch.from_numpy(np.stack(panoramas)))
        h, c = agent.decoder(agent.dropout(torch.cat([s, previous], 1)), (h, c))
        z = attend(agent.word_query(h), words, padding)
        h = agent.combine(agent.dropout(torch.cat([z, h], 1))).tanh()
        moves = candidates.bmm(agent.candidate_query(h)[:, :, None])[:, :, 0]
        logits = torch.cat([moves.masked_fill(absent, -torch.inf), agent.head.stop(h)], 1)
        target = torch.tensor([s.teacher() for s in simulators]) % (stop + 1)
        total, count = (
            total + cross_entropy(logits[live], target[live], reduction="sum"),
            count + int(live.sum()),
        )
        sampled = torch.distributions.Categorical(logits=logits).sample()
        action = torch.where(torch.rand(len(target)) < epsilon, target, sampled)
        live = live & (action != stop)
        previous = candidates[torch.arange(len(action)), action.clamp(max=stop - 1)]
        for simulator, chosen, going in zip(
            simulators, action.tolist(), live.tolist(), strict=True
        ):
            simulator.step(chosen if going else simulator.stop)
        if not live.any():
            break
    return total / count
