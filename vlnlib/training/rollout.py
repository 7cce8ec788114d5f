"""An agent in an environment: the one loop behind training and testing, on streets and in rooms."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vlnlib.datasets import Episode
from vlnlib.envs import IGNORE, Env, State
from vlnlib.models.agent import Agent, Decision

Fields = TypeVar("Fields", bound=Iterable[Any])
Heard = Tensor | tuple[Tensor, ...]  # the tokens of one instruction, or of M at once
Act = Callable[[Tensor, State, Tensor], Tensor]  # (log_p [n, K + 1], state, live) to actions [n]


class Step(NamedTuple):
    """One time step of the n episodes that have not stopped yet."""

    live: Tensor  # [n] their numbers
    decision: Decision  # [n, 1, ...]
    state: State  # [n] before the action
    after: State  # [n] and after it
    memory: Any  # [n] the agent's, once it has decided


def each(fields: Fields, change: Callable[[Tensor], Tensor]) -> Fields:
    """Apply `change` to every tensor of a named tuple, and of those inside it."""
    return type(fields)(*(change(x) if isinstance(x, Tensor) else each(x, change) for x in fields))


def select(fields: Fields, index: Tensor) -> Fields:
    """Keep some episodes of a batch."""
    return each(fields, lambda x: x.index_select(0, index.to(x.device)))


def to_agent(agent: Agent) -> Callable[[Tensor], Tensor]:
    """Environments live on the CPU; this moves a tensor to the agent's device and precision."""
    like = next(agent.parameters())
    return lambda x: x.to(like.device, like.dtype if x.is_floating_point() else None)


def read(agent: Agent, tokens: Sequence[Heard]) -> Any:
    move = to_agent(agent)
    texts = [text for heard in tokens for text in (heard if isinstance(heard, tuple) else [heard])]
    padded, lengths = pad_sequence(texts, batch_first=True), torch.tensor([len(t) for t in texts])
    if isinstance(tokens[0], tuple):
        padded, lengths = (x.unflatten(0, (len(tokens), -1)) for x in (padded, lengths))
    return agent.read(move(padded), move(lengths))


def together(episodes: Sequence[Episode], tokens: Sequence[Tensor], count: int) -> Sequence[Heard]:
    """For each episode, the first `count` instructions of its path, repeated if there are fewer."""
    if count == 1:
        return tokens
    of_path = defaultdict(list)
    for episode, text in zip(episodes, tokens, strict=True):
        of_path[episode.path_id].append(text)
    return [tuple(of_path[episode.path_id] * count)[:count] for episode in episodes]


def rollout(
    agent: Agent,
    env: Env,
    tokens: Sequence[Heard],
    state: State,
    act: Act,
    live: Tensor | None = None,
) -> Iterator[Step]:
    """Walk until all have stopped. `live` numbers the episodes, by default from 0."""
    memory, move = read(agent, tokens), to_agent(agent)
    live = torch.arange(len(tokens)) if live is None else live
    for _ in range(env.max_steps):
        decision, memory = agent(each(env.observe(state), lambda x: move(x[:, None])), memory)
        log_p = decision.log_p[:, 0].detach().cpu()
        broken = log_p.sum(1).isnan()  # such a walk ends here, and its caller names the cause
        after = env.step(state, act(log_p, state, live).masked_fill(broken, env.stop))
        yield Step(live, decision, state, after, memory)
        state, going = after, (after.action != env.stop).nonzero()[:, 0]
        if len(going) == 0:
            return
        if len(going) < len(live):
            state, memory, live = select(state, going), select(memory, going), live[going]


def stochastic_sampling(log_p: Tensor, teacher: Tensor, epsilon: float) -> Tensor:
    """PRESS's equation 4: with chance ε take the teacher's action, else draw the agent's own."""
    student = torch.multinomial(log_p.float().exp().nan_to_num(1.0), 1)[:, 0]
    return torch.where(torch.rand(len(teacher)) < epsilon, teacher, student)


def sampling_loss(
    agent: Agent, env: Env, tokens: Sequence[Heard], start: State, routes: Tensor, epsilon: float
) -> Tensor:
    """The mean loss per step. Whoever moves, the target is the teacher's action from here."""
    steps, targets = sampled_steps(agent, env, tokens, start, routes, epsilon)
    log_p = torch.cat([step.decision.log_p[:, 0] for step in steps])
    return agent.head.loss(log_p, targets.to(log_p.device)).mean()


def sampled_steps(
    agent: Agent, env: Env, tokens: Sequence[Heard], start: State, routes: Tensor, epsilon: float
) -> tuple[list[Step], Tensor]:
    """Walks in which a coin decides who moves, and the teacher's actions at all their steps."""
    targets, routes = [], routes.clone()
    sample = getattr(agent.head, "sample", stochastic_sampling)  # a head may bring its own rule

    def act(log_p: Tensor, state: State, live: Tensor) -> Tensor:
        routes[live] = ahead = env.remaining(state, routes[live])
        targets.append(env.guide(state, ahead))
        return sample(log_p, targets[-1], epsilon)

    return list(rollout(agent, env, tokens, start, act)), torch.cat(targets)


def teacher_forcing_loss(
    agent: Agent, env: Env, tokens: Sequence[Heard], states: State, actions: Tensor
) -> Tensor:
    """`sampling_loss` at ε = 1, but faster: the walks [B, T] are known in advance."""
    move, steps = to_agent(agent), int((actions != IGNORE).sum(1).max())
    observation = env.observe(each(states, lambda x: x[:, :steps]))
    log_p = decide_along(agent, each(observation, move), read(agent, tokens))
    target = move(actions[:, :steps])
    return agent.head.loss(log_p[target != IGNORE], target[target != IGNORE]).mean()


def decide_along(agent: Agent, walks: Any, memory: Any) -> Tensor:
    """Log-probabilities [B, T, K + 1] for the observations [B, T, ...] of known walks."""
    if agent.whole_walks:
        return agent(walks, memory)[0].log_p
    steps = []
    for now in zip(*(field.split(1, 1) for field in walks), strict=True):
        decision, memory = agent(type(walks)(*now), memory)
        steps.append(decision.log_p)
    return torch.cat(steps, 1)


def greedy(agent: Agent) -> Act:
    """Test time: the agent's best action at each step. No route or teacher is in reach."""
    return lambda log_p, *_: agent.head.choose(log_p)
