"""How agents, heads, observation sources and experiments are declared.

A declaration is a function that builds the thing. After its fixed arguments, the function names
the settings that it reads, such as `hidden`, and is called with their values. So the library knows
which settings matter to a run. A parameter with a default is a new setting of the function's own.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from vlnlib.datasets.types import Setting
from vlnlib.errors import VLNError
from vlnlib.files import digest
from vlnlib.fingerprint import Fingerprint
from vlnlib.registry import Registry

Settings = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])
HOME, TASKS = "vlnlib.recipes", {"streets": "street", "rooms": "room"}
SUPPLIED = ("device", "kept", "config")  # not settings: they are passed to those who name them


@dataclass(frozen=True)
class Builder:
    """A function with so many `fixed` arguments, after which it names the settings it reads."""

    function: Callable[..., Any]
    fixed: int

    def __post_init__(self) -> None:
        from vlnlib.training.config import Config  # which in turn looks declarations up

        for name, default in self.settings.items():
            where = f"the parameter {name} of {getattr(self.function, '__name__', self.function)}"
            if name in Config.model_fields and default is not inspect.Parameter.empty:
                raise VLNError(f"{where} is a setting of Config: give its value in an experiment")
            if name not in Config.model_fields and not isinstance(default, int | float | str):
                raise VLNError(f"{where} is a new setting: give it a number or a text as default")
            if name not in Config.model_fields and hasattr(Config, name):
                raise VLNError(f"{where} has a name that Config uses for something else")

    @property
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
    build: Builder
    # Our methods have a number, which is raised when a change to the code moves their scores, so
    # that their old runs stop matching. Without one, a hash of the code serves.
    version: int | str | None = None

    @property
    def builders(self) -> list[Builder]:
        return [part for part in vars(self).values() if isinstance(part, Builder)]

    @property
    def settings(self) -> Settings:
        return {k: v for builder in self.builders for k, v in builder.settings.items()}

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(*(builder.function for builder in self.builders))

    @property
    def identity(self) -> int | str:
        """What stands for this code in a run's key."""
        if self.version is not None:
            return self.version
        options = {k: x for k, x in vars(self).items() if isinstance(x, int | str) and k != "about"}
        return digest([self.fingerprint.hash, options])[:16]


@dataclass(frozen=True, kw_only=True)
class AgentKind(Declaration):
    """`build(parts)` gives an `Agent`. A walker's is `build(env, episodes)`, which gives paths."""

    learns: bool = True
    oracle: bool = False  # it is told the route
    # What it does with several instructions of a path: hear them "together", or follow each
    # and keep the "likeliest" walk.
    hears: Literal["one", "together", "likeliest"] = "one"
    tunable: bool = False  # a language model can take the place of its `text.embed`
    env: Builder | None = None  # (dataset, episodes, views) to an environment that shows more
    vocabulary: Builder | None = None  # () to the class that numbers its words
    check: Builder | None = None  # () raises an error if the settings don't go together
    loss: Builder | None = None  # (lesson) to an update's loss, in place of plain imitation
    search: Builder | None = None  # (navigator, episodes) to paths, in place of its best actions


@dataclass(frozen=True, kw_only=True)
class Source(Declaration):
    """What agents see.

    In rooms, `build(dataset)` gives the views of every viewpoint, [N, V, ...]. On streets,
    `build(dataset, env)` gives a function from states [...] to their views [..., features].
    """

    about: str  # as captions name it
    encoder: Builder  # (one view) to a module for such views, and the width of its result
    needs: str = ""  # what a data set must hold
    rings: int = 1  # rooms: the views make so many rings, one above the other
    mirrors: bool = False  # streets: it works on the mirror image of a map too
    inputs: Callable[[], Settings] = dict  # what identifies its models and files in a run's key
    # Where settings choose its models and files: () gives more `inputs`, and () a closer `about`.
    chosen_inputs: Builder | None = None
    chosen_about: Builder | None = None

    def label(self, config: Any) -> str:
        return self.chosen_about(config) if self.chosen_about else self.about


@dataclass(frozen=True)
class Experiment:
    label: str  # as tables and figures show it
    setting: Setting
    settings: Settings = field(default_factory=dict)  # where it departs from the profile
    budget: float = 1  # how many times the profile's updates
    seeds: int = 0  # how many it gets under `study`, and at most elsewhere; 0 for the usual
    profile: str = ""  # if its settings suit only this profile, notebooks leave it out of others
    study: Settings = field(default_factory=dict)  # where it departs further under `study` alone

    def under(self, profile: str) -> Settings:
        """Its settings under a profile."""
        return self.settings | self.study if profile == "study" else self.settings


AGENTS = {task: Registry[AgentKind](f"{word} agent", HOME) for task, word in TASKS.items()}
SOURCES = {task: Registry[Source](f"{word} observation", HOME) for task, word in TASKS.items()}
HEADS = Registry[Declaration]("head", HOME)
EXPERIMENTS = Registry[Experiment]("experiment", HOME)


def register_agent(name: str, setting: Setting, **options: Any) -> Callable[[Function], Function]:
    """Declare an agent for "streets" or "rooms", by decorating a function that builds it.

    The function takes the `Parts`, and then the settings that it reads. `options` are the fields
    of `AgentKind`.
    """

    def declare(function: Function) -> Function:
        build = Builder(function, 1 if options.get("learns", True) else 2)
        AGENTS[_task(setting)].add(name, AgentKind(build=build, **options))
        return function

    return declare


def register_head(name: str, version: int | None = None) -> Callable[[Function], Function]:
    """Declare a policy head, by decorating a function of the state's width and of settings."""

    def declare(function: Function) -> Function:
        HEADS.add(name, Declaration(build=Builder(function, 1), version=version))
        return function

    return declare


def register_observations(
    name: str, setting: Setting, about: str, encoder: Callable[..., Any], **options: Any
) -> Callable[[Function], Function]:
    """Declare what agents see, by decorating a function that builds the views. See `Source`."""

    def declare(function: Function) -> Function:
        build = Builder(function, 2 if setting == "streets" else 1)
        source = Source(build=build, about=about, encoder=Builder(encoder, 1), **options)
        SOURCES[_task(setting)].add(name, source)
        return function

    return declare


def register_experiment(
    name: str,
    label: str,
    setting: Setting,
    *,
    budget: float = 1,
    seeds: int = 0,
    profile: str = "",
    study: Settings | None = None,
    **settings: Any,
) -> None:
    """Give a name to an `agent` with some settings. The profile supplies all the others."""
    if "agent" not in settings or "seed" in settings or not isinstance(seeds, int):
        raise VLNError(f"the experiment {name!r} must name an agent, and of seeds only how many")
    experiment = Experiment(label, _task(setting), settings, budget, seeds, profile, study or {})
    EXPERIMENTS.add(name, experiment)


def label(experiment: str) -> str:
    """An experiment's name, with any changed settings, as tables and figures show it."""
    name, bracket, changes = experiment.partition("[")
    if name not in EXPERIMENTS:
        return experiment
    changes = re.sub(r"=/[^,]*/", "=", changes)  # of a file, only its name
    return f"{EXPERIMENTS[name].label} {bracket}{changes}".strip()


def _task(setting: Setting) -> Setting:
    if setting not in TASKS:
        raise VLNError(f"setting = {setting!r}: choose from {', '.join(TASKS)}")
    return setting
