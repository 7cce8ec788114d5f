"""Reading files record by record, so that an error names the file and the record."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from vlnlib.errors import VLNError
from vlnlib.files import read_json_values, read_text

T = TypeVar("T")
OTHER_TASKS = {  # by a field that only their records have
    "midstop": "R2R-Back. Its success needs a stop on the way, which is not scored here",
    "dialog_history": "CVDN. Dialogues are not scored here",
}
FULL_TURN = 6.3  # radians, rounded up


def read_lines(path: Path, parse: Callable[[str], T]) -> list[T]:
    """Parse each line that is not blank."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return parse_each(path, ((f"line {number}", line) for number, line in lines if line), parse)


def read_records(path: Path, parse: Callable[[Any], T]) -> list[T]:
    """Parse each object of a JSON array, or of a file with one JSON object after another."""
    return parse_each(path, json_records(path), parse)


def read_episode_records(path: Path, parse: Callable[[Any], T]) -> list[T]:
    """`read_records`, where an object may also hold the records. Each then gets its `key`."""

    def unpack(value: Any) -> Any:
        if isinstance(value, dict) and value and all(isinstance(x, dict) for x in value.values()):
            return [{"key": key} | record for key, record in value.items()]
        return value

    def parse_own_task(record: dict[str, Any]) -> T:
        for field, task in OTHER_TASKS.items():
            if field in record:
                raise ValueError(f"it has {field!r}, so it is of another task, {task}")
        return parse(record)

    return parse_each(path, json_records(path, unpack), parse_own_task)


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


def as_radians(value: Any) -> float:
    if abs(as_heading(value)) > FULL_TURN:
        raise ValueError(f"the heading {value} looks like degrees, and this format has radians")
    return float(value)


def check_degrees(path: Path, headings: Sequence[float]) -> None:
    """One small heading may be in degrees. Several fractions, and nothing larger, are radians."""
    if len({x for x in headings if x % 1}) >= 3 and max(map(abs, headings)) <= FULL_TURN:
        raise VLNError(f"{path}: its headings look like radians, and this format has degrees")


def full_id(building: object, name: str) -> str:
    """A viewpoint's id in a graph whose buildings use the same names for theirs."""
    return f"{building}_{name}"


def as_nodes(
    names: Iterable[object], index: dict[str, int], building: object = ""
) -> tuple[int, ...]:
    """The nodes with these ids, or with these names within the `building`."""
    nodes = []
    for name in map(as_id, names):
        node = index[name] if name in index else index.get(full_id(building, name))
        if node is None:
            raise ValueError(f"{name!r:.60} is not a node of the graph")
        nodes.append(node)
    if not nodes:
        raise ValueError("the path is empty")
    return tuple(nodes)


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
