"""Values typed on the command line, checked against the type that they replace."""

import ast
import json
from typing import Any

from vlnlib.errors import VLNError
from vlnlib.study.experiments import check_settings
from vlnlib.training.config import all_settings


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


def parse_settings(typed: dict[str, str]) -> dict[str, Any]:
    check_settings(typed)
    defaults = all_settings()
    return {name: parse_value(name, text, defaults[name]) for name, text in typed.items()}


def _literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError):
            continue
    return None
