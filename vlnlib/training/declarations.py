"""What is declared about agents, heads, observations, speakers and experiments.

A declaration is a function that builds the thing. After its fixed arguments, the function names
the settings that it reads, such as `hidden`, and is called with their values. So the library knows
which settings matter to a run. A parameter with a default is a new setting of the function's own.
`register.py` has the functions that fill these tables.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from vlnlib.datasets.types import Setting
from vlnlib.files import digest
from vlnlib.fingerprint import Fingerprint
from vlnlib.registry import Registry

Settings = dict[str, Any]
TASKS = {"streets": "street", "rooms": "room"}
SUPPLIED = ("device", "kept", "config")  # not settings: they are passed to those who name them


@dataclass(frozen=True)
class Builder:
    """A function with so many `fixed` arguments, after which it names the settings it reads."""

    function: Callable[..., Any]
    fixed: int

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[self.fixed :]

    @property
    def settings(self) -> Settings:
        """The settings that the function reads, with the defaults that it gives them."""
        return {p.name: p.default for p in self._parameters if p.name not in SUPPLIED}

    def __call__(self, config: Any, *fixed: Any, **supplied: Any) -> Any:
        values = dict(config) | supplied | {"config": config}
        named = {p.name: values.get(p.name, p.default) for p in self._parameters}
        return self.function(*fixed, **named)


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """The comments on a declaration's functions give their fixed arguments in brackets."""

    build: Builder
    # Our methods have a number, which is raised when a change to the code moves their scores, so
    # that their old runs stop matching. Without one, a hash of the code serves.
    version: int | str | None = None
    check: Builder | None = None  # () raises an error if the settings don't go together
    inputs: Builder | None = None  # () to what identifies its models and files in a run's key

    @property
    def builders(self) -> dict[str, Builder]:
        return {name: x for name, x in vars(self).items() if isinstance(x, Builder)}

    @property
    def settings(self) -> Settings:
        return {k: x for builder in self.builders.values() for k, x in builder.settings.items()}

    @property
    def fingerprint(self) -> Fingerprint:
        """Of the functions that have a say in a run's result."""
        builders = self.builders.items()
        return Fingerprint(*(x.function for name, x in builders if name not in ("inputs", "about")))

    @property
    def identity(self) -> int | str:
        """What stands for this code in a run's key."""
        if self.version is not None:
            return self.version
        options = {k: x for k, x in vars(self).items() if isinstance(x, int | str) and k != "about"}
        return digest([self.fingerprint.hash, options])[:16]


@dataclass(frozen=True, kw_only=True)
class AgentKind(Declaration):
    """`build(parts)` gives an `Agent`. For one that doesn't learn, `build(env, episodes)` gives
    its paths, or a table with a column `path`."""

    learns: bool = True
    oracle: bool = False  # it is told the route
    # What it does with several instructions of a path: hear them "together", or follow each
    # and keep the "likeliest" walk.
    hears: Literal["one", "together", "likeliest"] = "one"
    tunable: bool = False  # a language model can take the place of its `text.embed`
    env: Builder | None = None  # (dataset, episodes, views) to an environment that shows more
    vocabulary: Builder | None = None  # () to the class that numbers its words
    loss: Builder | None = None  # (batch) to an update's loss, in place of plain imitation
    search: Builder | None = None  # (navigator, episodes) to paths, in place of its best actions
    # For one that doesn't learn:
    episodes: Builder | None = None  # (dataset) to those that it is scored on, by split
    act: Builder | None = None  # (instruction, history, view, actions) to an action, in words


@dataclass(frozen=True, kw_only=True)
class Observations(Declaration):
    """What agents see.

    In rooms, `build(dataset)` gives the views of every viewpoint, [N, V, ...]. On streets,
    `build(dataset, env)` gives a function from states [...] to their views [..., features].
    """

    about: str | Builder  # as captions name it, or () to that name
    encoder: Builder  # (one view) to a module for such views, and the width of its result
    needs: str = ""  # what a data set must hold
    rings: int = 1  # rooms: the views make so many rings, one above the other
    mirrors: bool = False  # streets: it works on the mirror image of a map too

    def label(self, config: Any) -> str:
        return self.about if isinstance(self.about, str) else self.about(config)


@dataclass(frozen=True, kw_only=True)
class SpeakerKind(Declaration):
    """A source of more training episodes: `build(dataset, count)` makes up so many."""

    world: Builder | None = None  # (dataset) to a larger world, in which its episodes may lie
    retell: Builder | None = None  # (episodes) to the same routes with its own instructions


@dataclass(frozen=True)
class Experiment:
    label: str  # as tables and figures show it
    setting: Setting
    settings: Settings = field(default_factory=dict)  # where it departs from the profile
    budget: float = 1  # how many times the profile's updates
    seeds: int = 0  # how many it gets under `study`, and at most elsewhere; 0 for the usual
    profile: str = ""  # if its settings suit only this profile, notebooks leave it out of others
    study: Settings = field(default_factory=dict)  # where it departs further under `study` alone
    colour: str = ""  # the one that it keeps from figure to figure, such as "blue"

    def under(self, profile: str) -> Settings:
        """Its settings under a profile."""
        return self.settings | self.study if profile == "study" else self.settings


AGENTS = {task: Registry[AgentKind](f"{word} agent") for task, word in TASKS.items()}
OBSERVATIONS = {task: Registry[Observations](f"{word} observation") for task, word in TASKS.items()}
SPEAKERS = {task: Registry[SpeakerKind](f"{word} speaker") for task, word in TASKS.items()}
HEADS = Registry[Declaration]("head")
EXPERIMENTS = Registry[Experiment]("experiment")


def label(experiment: str) -> str:
    """An experiment's name, with any changed settings, as tables and figures show it."""
    name, bracket, changes = experiment.partition("[")
    if name not in EXPERIMENTS:
        return experiment
    changes = re.sub(r"=/[^,]*/", "=", changes)  # of a file, only its name
    changes = re.sub(r"(=[^=]{40})[^=]{20,}(?=,\w+=|\]$)", r"\1…", changes)  # such as many ids
    return f"{EXPERIMENTS[name].label} {bracket}{changes}".strip()
