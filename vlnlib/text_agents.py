"""Agents that read text: a function, such as a language model, is asked for every action.

A call may be slow or cost money, so each answer is kept on disk as soon as it is given. A run that
is started again gets back to where it was without asking anything.
"""

import json
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch

from vlnlib import sight
from vlnlib.datasets import Dataset, Episode, Setting, has_goals, load_dataset
from vlnlib.datasets.types import bearing
from vlnlib.envs import ACTIONS, Env, State
from vlnlib.errors import VLNError
from vlnlib.files import cache_root, digest, read_json, write_atomically
from vlnlib.progress import progress
from vlnlib.records import ANSWERS, ILLEGAL, THOUGHTS
from vlnlib.registry import unknown
from vlnlib.training import Config, register_agent, register_experiment

Function = TypeVar("Function", bound=Callable[..., Any])
# From the instruction, the history, the view and the legal actions, to an answer and a thought
Ask = Callable[[str, list[str], str, list[str]], tuple[str, str]]


def register_text_agent(
    name: str, setting: Setting, label: str = "", version: int | None = None
) -> Callable[[Function], Function]:
    """Declare an agent for "streets" or "rooms", and an experiment of the same name.

    The decorated function takes `(instruction, history, view, actions)`, and then any settings. It
    returns one of the `actions`, or a pair of an action and a thought.
    """

    def declare(function: Function) -> Function:
        options = dict(learns=False, act=function, episodes=choose_episodes, version=version)
        register_agent(name, setting, **options)(walk_all)
        register_experiment(name, label or name, setting, agent=name, seeds=1)
        return function

    return declare


def choose_episodes(
    dataset: Dataset,
    config: Config,
    on_split: str = "",  # by default the reported one
    episode_ids: str = "",  # only these, with commas or spaces between them
    sample: int = 0,  # only so many, drawn by `sample_seed`. A larger sample holds a smaller one
    sample_seed: int = 0,
) -> dict[str, list[Episode]]:
    split = on_split or config.splits[1]
    episodes = dataset.episodes(split)
    if not has_goals(episodes):
        raise VLNError(f"{dataset.name} {split} has no goals, so it can't be scored")
    known = [episode.id for episode in episodes]
    wanted = set(episode_ids.replace(",", " ").split() or known)
    for name in sorted(wanted - set(known)):
        raise unknown(f"{split} episode", name, known)
    if not 0 <= sample <= len(wanted):
        raise VLNError(f"sample = {sample}: there are {len(wanted)} episodes to draw from")
    drawn = sorted(wanted)
    Random(sample_seed).shuffle(drawn)
    chosen = set(drawn[: sample or None])
    return {split: [episode for episode in episodes if episode.id in chosen]}


def walk_all(env: Env, episodes: Sequence[Episode], config: Config) -> pd.DataFrame:
    """A row for each episode: its path, its thoughts and the count of its answers."""
    dataset, ask = load_dataset(config.dataset), remembering(config)
    rows = []
    with progress(total=len(episodes), desc=config.agent) as bar:
        for episode in episodes:
            rows.append(walk_in_words(dataset, env, episode, ask))
            bar.update()
    return pd.DataFrame(rows)


def walk_in_words(dataset: Dataset, env: Env, episode: Episode, ask: Ask) -> dict[str, Any]:
    """One episode. An answer that is no legal action uses up a step, and moves nothing."""
    state, _ = env.reset([episode])
    path = [episode.route[0]]
    thoughts = [""]  # one for each node of the path
    history: list[str] = []
    answers = illegal = 0
    while answers < env.max_steps:
        view = sight.in_words(dataset, path[-1], float(env.heading[state.pose]))
        actions = legal_actions(env, path[-1])
        answer, thought = ask(episode.instruction, list(history), view, list(actions))
        answers += 1
        thoughts[-1] = f"{thoughts[-1]}\n{thought}".strip()
        name = " ".join(answer.lower().split()).strip(" .!*`\"'")
        if name == "stop":
            break
        if name in actions:
            after = env.step(state, torch.tensor([actions[name]]))
            outcome = f"You chose {name}, and {what_happened(env, state, after, path)}."
            state = after
        else:
            illegal += 1
            outcome = f"Your answer {answer[:40]!r} was none of the actions."
        history.append(outcome)
        if env.node[state.pose] != path[-1]:
            path.append(int(env.node[state.pose]))
            thoughts.append("")
    told = json.dumps(thoughts) if any(thoughts) else None
    return {"path": path, THOUGHTS: told, ANSWERS: answers, ILLEGAL: illegal}


def legal_actions(env: Env, node: int) -> dict[str, int]:
    """The environment's numbers by name. In rooms, the view says where each exit lies."""
    if not env.panoramic:
        return {name: number for number, name in enumerate(ACTIONS)}
    return {f"exit {k + 1}": k for k in range(env.graph.degree[node])} | {"stop": env.stop}


def what_happened(env: Env, before: State, after: State, path: Sequence[int]) -> str:
    """A step in words, as the walker notices it."""
    here, there = int(env.node[before.pose]), int(env.node[after.pose])
    heading = float(env.heading[before.pose])
    turned = float(env.heading[after.pose]) - heading
    if here == there:
        return f"turned {sight.angle(turned)}" if round(turned) else "nothing changed"
    offset = env.graph.position[there] - env.graph.position[here]
    text = f"walked {np.linalg.norm(offset):.0f} m"
    if env.panoramic:
        text += f" {sight.whereabouts(float(bearing(offset)) - heading)}"
    if there in path:
        text += ", to a spot where you had been before"
    if not env.panoramic and sight.direction(turned):
        text += f". The street turned you {sight.angle(turned)}"
    return text


def remembering(config: Config) -> Ask:
    """The agent's function, which is called only for a question that it has never answered."""
    act = config.kind.act
    assert act is not None
    code = config.kind.identity
    settings = {name: dict(config).get(name, default) for name, default in act.settings.items()}
    folder = cache_root() / "answers" / config.agent / digest([code, settings, config.seed])[:12]

    def ask(*question: Any) -> tuple[str, str]:
        file = folder / f"{digest(question)[:24]}.json"
        if not file.exists():
            write_atomically(file, json.dumps(_as_pair(act(config, *question))).encode())
        answer, thought = read_json(file)
        return answer, thought

    return ask


def _as_pair(reply: object) -> tuple[str, str]:
    answer, thought = reply if isinstance(reply, tuple) and len(reply) == 2 else (reply, "")
    if not all(isinstance(text, str | None) for text in (answer, thought)):
        raise VLNError(
            "a text agent must return the name of an action, or a pair of that and a thought; "
            f"got {reply!r:.60}"
        )
    return str(answer or ""), str(thought or "")
