"""The functions that declare agents, heads, observations, speakers and experiments.

The study's own methods use them just as a user does. `declarations.py` describes their options.
"""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from vlnlib.datasets.types import Setting
from vlnlib.errors import VLNError
from vlnlib.registry import unknown
from vlnlib.training.config import Config
from vlnlib.training.declarations import (
    AGENTS,
    EXPERIMENTS,
    HEADS,
    OBSERVATIONS,
    SPEAKERS,
    TASKS,
    AgentKind,
    Builder,
    Declaration,
    Experiment,
    Observations,
    Settings,
    SpeakerKind,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound=Declaration)
# How many fixed arguments an option's function takes before its settings, if it takes any
FIXED = dict(env=3, loss=1, search=2, episodes=1, act=4, encoder=1, world=1, retell=1)


def register_agent(name: str, setting: Setting, **options: Any) -> Callable[[Function], Function]:
    """Declare an agent for "streets" or "rooms", by decorating a function that builds it.

    The function takes the `Parts`, and then the settings that it reads. `options` are the fields
    of `AgentKind`, such as a `loss` of its own.
    """

    def declare(function: Function) -> Function:
        fixed = 1 if options.get("learns", True) else 2
        AGENTS[_task(setting)].add(name, _declaration(AgentKind, function, fixed, options))
        return function

    return declare


def register_head(name: str, version: int | None = None) -> Callable[[Function], Function]:
    """Declare a policy head, by decorating a function of the state's width and of settings."""

    def declare(function: Function) -> Function:
        HEADS.add(name, _declaration(Declaration, function, 1, {"version": version}))
        return function

    return declare


def register_observations(
    name: str, setting: Setting, about: Any, encoder: Callable[..., Any], **options: Any
) -> Callable[[Function], Function]:
    """Declare what agents see, by decorating a function that builds the views."""

    def declare(function: Function) -> Function:
        fixed = 2 if setting == "streets" else 1
        given = options | {"about": about, "encoder": encoder}
        OBSERVATIONS[_task(setting)].add(name, _declaration(Observations, function, fixed, given))
        return function

    return declare


def register_speaker(name: str, setting: Setting, **options: Any) -> Callable[[Function], Function]:
    """Declare a source of more training episodes, which the setting `generated_style` chooses.

    The decorated function takes a data set and a count, and then any settings, such as `seed`.
    """

    def declare(function: Function) -> Function:
        SPEAKERS[_task(setting)].add(name, _declaration(SpeakerKind, function, 2, options))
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
    colour: str = "",
    **settings: Any,
) -> None:
    """Give a name to an `agent` with some settings. The profile supplies all the others."""
    if "agent" not in settings or "seed" in settings or not isinstance(seeds, int):
        raise VLNError(f"the experiment {name!r} must name an agent, and of seeds only how many")
    task = _task(setting)
    EXPERIMENTS.add(
        name, Experiment(label, task, settings, budget, seeds, profile, study or {}, colour)
    )


def register_variant(name: str, label: str, of: str, **changes: Any) -> None:
    """Declare an experiment as another one with some changes. It has the usual number of seeds.

    `changes` are whatever `register_experiment` takes by name.
    """
    base = EXPERIMENTS[of]
    study = {k: x for k, x in base.study.items() if k not in changes}
    if "budget" in changes and "updates" in study:
        study["updates"] = round(study["updates"] * changes["budget"] / base.budget)
    study |= changes.pop("study", {})
    inherited: Settings = {"budget": base.budget, "profile": base.profile, "study": study}
    register_experiment(name, label, base.setting, **base.settings | inherited | changes)


def _declaration(
    kind: type[Kind], build: Callable[..., Any], fixed: int, options: Settings
) -> Kind:
    known = [field.name for field in fields(kind) if field.name != "build"]
    given: Settings = {"build": _builder(build, fixed)}
    for name, value in options.items():
        if name not in known:
            raise unknown("option", name, known)
        if name == "inputs" and value and _has_its_own_arguments(value):
            value = _called_with_none(value)
        given[name] = _builder(value, FIXED.get(name, 0)) if callable(value) else value
    return kind(**given)


def _has_its_own_arguments(function: Callable[..., Any]) -> bool:
    """Whether some default is no setting's, as in `partial(checksums, folder=Path(...))`."""
    defaults = [
        x for x in Builder(function, 0).settings.values() if x is not inspect.Parameter.empty
    ]
    return not all(isinstance(default, int | float | str) for default in defaults)


def _called_with_none(function: Callable[..., Any]) -> Callable[[], Any]:
    return lambda: function()


def _builder(function: Callable[..., Any], fixed: int) -> Builder:
    """A parameter is either one of Config's settings, or a new setting with a plain default."""
    builder = Builder(function, fixed)
    for name, default in builder.settings.items():
        where = f"the parameter {name} of {getattr(function, '__name__', function)}"
        if name in Config.model_fields:
            if default is not inspect.Parameter.empty:
                raise VLNError(f"{where} is a setting of Config: give its value in an experiment")
        elif not isinstance(default, int | float | str):
            raise VLNError(f"{where} is a new setting: give it a number or a text as default")
        elif hasattr(Config, name) or name in ("study", "colour"):
            raise VLNError(f"{where} has a name that the library uses for something else")
    return builder


def _task(setting: Setting) -> Setting:
    if setting not in TASKS:
        raise VLNError(f"setting = {setting!r}: choose from {', '.join(TASKS)}")
    return setting
