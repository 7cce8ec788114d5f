"""Reading files record by record, so that an error names the file and the record."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from vlnlib.errors import VLNError
from vlnlib.files import read_json_values, read_text

T = TypeVar("T")


def read_lines(path: Path, parse: Callable[[str], T]) -> list[T]:
    """Parse each line that is not blank."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return parse_each(path, ((f"line {number}", line) for number, line in lines if line), parse)


def read_records(path: Path, parse: Callable[[Any], T]) -> list[T]:
    """Parse each object of a JSON array, or of a file with one JSON object after another."""
    return parse_each(path, json_records(path), parse)


def json_records(
    path: Path, unpack: Callable[[Any], Any] = lambda value: value
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place in the file. `unpack` may first turn a value into an array."""
    values = read_json_values(path)
    for line, value in values:
        found, within = unpack(value), f"line {line}, " if len(values) > 1 else ""
        for number, record in enumerate(found if isinstance(found, list) else [found], 1):
            place = f"{within}entry {number}" if isinstance(found, list) else f"line {line}"
            if not isinstance(record, dict):
                raise VLNError(f"{path}, {place}: expected an object, but found {record!r:.60}")
            yield place, record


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
    with suppress(TypeError, ValueError):
        if abs(float(value)) <= 720:  # false of NaN
            return float(value)
    raise ValueError(f"{value!r:.60} is not a heading")


def as_nodes(names: Iterable[object], index: dict[str, int]) -> tuple[int, ...]:
    try:
        nodes = tuple(index[as_id(name)] for name in names)
    except KeyError as error:
        raise ValueError(f"{error!s:.60} is not a node of the graph") from None
    if not nodes:
        raise ValueError("the path is empty")
    return nodes


def parse_each(
    path: Path, records: Iterable[tuple[str, Any]], parse: Callable[[Any], T]
) -> list[T]:
    parsed = []
    for place, record in records:
        try:
            parsed.append(parse(record))
        except KeyError as error:
            raise VLNError(f"{path}, {place}: no field {error}") from None
        except (ValueError, TypeError, IndexError, OverflowError, csv.Error) as error:
            raise VLNError(f"{path}, {place}: {error}") from None
    if not parsed:
        raise VLNError(f"{path} holds no records")
    return parsed
