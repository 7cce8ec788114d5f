"""Settings and parameters as they are typed, checked against the type that they replace."""

import ast
import json
import re
from collections.abc import Iterable
from typing import Any

from vlnlib.errors import VLNError
from vlnlib.registry import unknown
from vlnlib.training.config import Config, all_settings


def parse_value(name: str, text: str, default: object) -> Any:
    """`text`, in JSON's spelling or Python's, as a value of the default's type."""
    if isinstance(default, str):
        return text
    value = _literal(text)
    if default is None:  # it has no type to keep to
        return value if value is not None or text in ("None", "null") else text
    if isinstance(default, float) and type(value) is int:
        value = float(value)
    if isinstance(default, list | tuple) and isinstance(value, list | tuple):
        value = type(default)(value)
    fits = type(value) is type(default)
    if fits and isinstance(default, list) and default:
        fits = all(type(item) is type(default[0]) for item in value)
    if not fits:
        kind = type(default).__name__
        raise VLNError(f"{name} must be of type {kind}, like {default!r}; got {text!r}")
    return value


def check_settings(names: Iterable[object]) -> None:
    for name in names:
        if name not in Config.model_fields and name not in all_settings():
            raise unknown("setting", name, list(all_settings()))


def check_changes(changes: object) -> None:
    """A notebook's parameter of that name."""
    if not isinstance(changes, dict):
        raise VLNError(f'changes must be a dictionary, such as {{"updates": 200}}; got {changes!r}')
    if "seeds" in changes or "profile" in changes:
        raise VLNError("seeds and profile are parameters of their own, and don't go in changes")
    check_settings(changes)


def split_name(experiment: str) -> tuple[str, dict[str, str]]:
    """`arc[hidden=128,updates=700]` as the experiment's name, and its changes as they are typed."""
    name, _, changes = experiment.removesuffix("]").partition("[")
    pairs = (change.partition("=") for change in re.split(r", *(?=\w+=)", changes) if change)
    return name, {setting: text for setting, _, text in pairs}


def parse_settings(typed: dict[str, str]) -> dict[str, Any]:
    check_settings(typed)
    defaults = {name: field.default for name, field in Config.model_fields.items()}
    if not typed.keys() <= defaults.keys():  # only then must the extras be loaded
        defaults = all_settings()
    return {name: parse_value(name, text, defaults[name]) for name, text in typed.items()}


def _literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError):
            continue
    return None
