"""Reading files record by record, so that an error names the file and the record."""

import csv
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from vlnlib.errors import VLNError
from vlnlib.files import parse_json, read_text

T = TypeVar("T")


def read_lines(path: Path, parse: Callable[[str], T]) -> list[T]:
    """Parse each line that is not blank."""
    return _parse_each(path, "line", _lines(read_text(path)), parse)


def read_records(path: Path, parse: Callable[[Any], T]) -> list[T]:
    """Parse each object of a JSON array, or of a file with one JSON object a line."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        return _parse_each(path, "entry", enumerate(parse_json(text, path), 1), parse)
    records = ((n, parse_json(line, f"{path}, line {n},")) for n, line in _lines(text))
    return _parse_each(path, "line", records, parse)


def as_id(value: object) -> str:
    """One spelling for an id that a file may hold as 12, 12.0 or "12"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str) or value == "":
        raise ValueError(f"{value!r:.60} is not an id")
    return str(value).strip()


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r:.60} is not text")
    return value.replace("\N{NO-BREAK SPACE}", " ").strip()


def as_heading(value: Any) -> float:
    if not abs(float(value)) <= 720:  # also true of NaN
        raise ValueError(f"{value!r} is not a heading")
    return float(value)


def as_nodes(names: Iterable[object], index: dict[str, int]) -> tuple[int, ...]:
    try:
        nodes = tuple(index[as_id(name)] for name in names)
    except KeyError as error:
        raise ValueError(f"{error!s:.60} is not a node of the graph") from None
    if not nodes:
        raise ValueError("the path is empty")
    return nodes


def _lines(text: str) -> Iterable[tuple[int, str]]:
    return ((n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip())


def _parse_each(
    path: Path, unit: str, records: Iterable[tuple[int, Any]], parse: Callable[[Any], T]
) -> list[T]:
    parsed = []
    for number, record in records:
        try:
            parsed.append(parse(record))
        except KeyError as error:
            raise VLNError(f"{path}, {unit} {number}: no field {error}") from None
        except (ValueError, TypeError, IndexError, OverflowError, csv.Error) as error:
            raise VLNError(f"{path}, {unit} {number}: {error}") from None
    if not parsed:
        raise VLNError(f"{path} holds no records")
    return parsed
