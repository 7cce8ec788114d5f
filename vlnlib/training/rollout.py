"""An agent in an environment. `roll_out` walks step by step, for scoring and for sampling.

Teacher forcing needs no such loop, as its walks are known in advance.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vlnlib.datasets import Episode
from vlnlib.envs import IGNORE, Env, State
from vlnlib.models.agent import Agent, Decision

Fields = TypeVar("Fields", bound=Iterable[Any])
Tokens = Tensor | tuple[Tensor, ...]  # of one instruction, or of M that are heard at once
# A rule for acting: from log_p [n, K + 1], the states [n] and the episodes' numbers, to actions [n]
Policy = Callable[[Tensor, State, Tensor], Tensor]


class Step(NamedTuple):
    """One time step of the n episodes that have not stopped yet."""

    live: Tensor  # [n] their indices in the batch
    decision: Decision  # [n, 1, ...]
    state: State  # [n] before the action
    after: State  # [n] and after it
    memory: Any  # [n] the agent's, once it has decided


def roll_out(
    agent: Agent,
    env: Env,
    tokens: Sequence[Tokens],
    state: State,
    act: Policy,
    live: Tensor | None = None,
) -> Iterator[Step]:
    """Walk until all have stopped. `live` numbers the episodes, by default from 0."""
    memory = read(agent, tokens)
    if live is None:
        live = torch.arange(len(tokens))
    for _ in range(env.max_steps):
        decision, memory = decide(agent, env.observe(state), memory)
        log_p = decision.log_p[:, 0].detach().cpu()
        broken = log_p.sum(1).isnan()  # such a walk ends here, and its caller names the cause
        action = act(log_p, state, live).masked_fill(broken, env.stop)
        after = env.step(state, action)
        yield Step(live, decision, state, after, memory)
        state = after
        going = (action != env.stop).nonzero()[:, 0]
        if len(going) == 0:
            return
        if len(going) < len(live):  # those that have stopped cost no more time
            state = select(state, going)
            memory = select(memory, going)
            live = live[going]


def greedy(agent: Agent) -> Policy:
    """Test time: the agent's best action at each step. No route or teacher is in reach."""
    return lambda log_p, *_: agent.head.choose(log_p)


def stochastic_sampling(log_p: Tensor, teacher: Tensor, epsilon: float) -> Tensor:
    """PRESS's equation 4: with chance ε take the teacher's action, else draw the agent's own."""
    # A NaN would crash multinomial, and `roll_out` ends such a walk anyway.
    student = torch.multinomial(log_p.float().exp().nan_to_num(1.0), 1)[:, 0]
    return torch.where(torch.rand(len(teacher)) < epsilon, teacher, student)


def sampled_steps(
    agent: Agent, env: Env, tokens: Sequence[Tokens], start: State, routes: Tensor, epsilon: float
) -> tuple[list[Step], Tensor]:
    """Walks in which a coin decides who moves, and the teacher's actions at all their steps."""
    targets = []
    routes = routes.clone()
    sample = getattr(agent.head, "sample", stochastic_sampling)  # a head may bring its own rule

    def act(log_p: Tensor, state: State, live: Tensor) -> Tensor:
        routes[live] = env.remaining(state, routes[live])
        target = env.guide(state, routes[live])
        targets.append(target)
        return sample(log_p, target, epsilon)

    steps = list(roll_out(agent, env, tokens, start, act))
    return steps, torch.cat(targets)


def sampling_loss(
    agent: Agent, env: Env, tokens: Sequence[Tokens], start: State, routes: Tensor, epsilon: float
) -> Tensor:
    """The mean loss per step. Whoever moves, the target is the teacher's action from here."""
    steps, targets = sampled_steps(agent, env, tokens, start, routes, epsilon)
    log_p = torch.cat([step.decision.log_p[:, 0] for step in steps])
    return agent.head.loss(log_p, targets.to(log_p.device)).mean()


def teacher_forcing_loss(
    agent: Agent, env: Env, tokens: Sequence[Tokens], states: State, actions: Tensor
) -> Tensor:
    """`sampling_loss` at ε = 1, but faster: the walks [B, T] are known in advance."""
    move = to_agent(agent)
    longest = int((actions != IGNORE).sum(1).max())
    seen = env.observe(map_tensors(states, lambda x: x[:, :longest]))
    log_p = decide_along(agent, map_tensors(seen, move), read(agent, tokens))
    target = move(actions[:, :longest])
    walking = target != IGNORE
    return agent.head.loss(log_p[walking], target[walking]).mean()


def read(agent: Agent, tokens: Sequence[Tokens]) -> Any:
    """The agent's memory once it has read a batch of instructions."""
    move = to_agent(agent)
    padded, lengths = pad_tokens(tokens)
    return agent.read(move(padded), move(lengths))


def decide(agent: Agent, seen: Any, memory: Any) -> tuple[Decision, Any]:
    """One step: the decision [B, 1, ...] on an observation [B, ...], and the next memory."""
    move = to_agent(agent)
    return agent(map_tensors(seen, lambda x: move(x[:, None])), memory)


def decide_along(agent: Agent, walks: Any, memory: Any) -> Tensor:
    """Log-probabilities [B, T, K + 1] for the observations [B, T, ...] of known walks."""
    if agent.whole_walks:
        decision, _ = agent(walks, memory)
        return decision.log_p
    steps = []
    for t in range(walks[0].shape[1]):
        now = type(walks)(*(field[:, t : t + 1] for field in walks))
        decision, memory = agent(now, memory)
        steps.append(decision.log_p)
    return torch.cat(steps, 1)


def pad_tokens(tokens: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
    """B instructions as one tensor [B, L, ...], and their lengths [B].

    With M instructions for each episode, the shapes are [B, M, L, ...] and [B, M].
    """
    if isinstance(tokens[0], tuple):
        padded, lengths = pad_tokens([text for texts in tokens for text in texts])
        return padded.unflatten(0, (len(tokens), -1)), lengths.view(len(tokens), -1)
    texts: Any = list(tokens)
    return pad_sequence(texts, batch_first=True), torch.tensor([len(text) for text in texts])


def together(episodes: Sequence[Episode], tokens: Sequence[Tensor], count: int) -> Sequence[Tokens]:
    """For each episode, the first `count` instructions of its path, repeated if there are fewer."""
    if count == 1:
        return tokens
    of_path = defaultdict(list)
    for episode, text in zip(episodes, tokens, strict=True):
        of_path[episode.path_id].append(text)
    return [tuple(of_path[episode.path_id] * count)[:count] for episode in episodes]


def map_tensors(fields: Fields, change: Callable[[Tensor], Tensor]) -> Fields:
    """Apply `change` to every tensor of a named tuple, and of those inside it."""
    changed = (change(x) if isinstance(x, Tensor) else map_tensors(x, change) for x in fields)
    return type(fields)(*changed)


def select(fields: Fields, index: Tensor) -> Fields:
    """Keep some episodes of a batch."""
    index_on = cache(index.to)  # each copy to a GPU makes the CPU wait
    return map_tensors(fields, lambda x: x.index_select(0, index_on(x.device)))


def to_agent(agent: Agent) -> Callable[[Tensor], Tensor]:
    """Environments live on the CPU; this moves a tensor to the agent's device and precision."""
    like = next(agent.parameters())
    return lambda x: x.to(like.device, like.dtype if x.is_floating_point() else None)
