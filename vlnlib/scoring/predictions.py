"""Prediction files, in the layouts that the field's code writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets import Dataset, Episode, Graph
from vlnlib.datasets.parsing import as_id, as_nodes, full_id, json_records
from vlnlib.errors import VLNError

MAX_STEPS = 10_000  # R2R's exhaustive beam searches walk under 1,000
# Of each kind of field, the first that an entry has is read.
ID_FIELDS = ("instr_id", "instruction_id", "instructions_id", "route_id", "idx", "id")
WALK_FIELDS = ("trajectory", "pred_path", "agent_pano_path", "path")
THOUGHT_FIELDS = ("thoughts", "llm_thought")  # NavGPT writes the second
WRAPPERS = ("instances", "predictions", "results")


@dataclass(frozen=True)
class Prediction:
    """One entry of a file. Its steps are looked at only if its episode is wanted."""

    where: str
    id: str
    steps: Any
    id_field: str
    walk_field: str | None
    thoughts: Any = None

    @property
    def start(self) -> str:
        """The name of the node where the walk begins."""
        first = self.steps
        while isinstance(first, list) and first:
            first = first[0]
        return str(first).strip()

    def starts(self, episode: Episode, dataset: Dataset) -> bool:
        """Whether the walk begins where `episode` does."""
        names = self.start, full_id(_building(episode, dataset), self.start)
        return dataset.graph.ids[episode.route[0]] in names

    def error(self, problem: object) -> VLNError:
        return VLNError(f"{self.where}: episode {self.id}: {problem}")

    def names(self) -> list[list[object]]:
        """The node ids in each step. A step is an id, an id and its angles, or a list of ids."""
        if self.walk_field is None:
            raise self.error(f"no field {', nor '.join(map(repr, WALK_FIELDS))}")
        if not isinstance(self.steps, list):
            raise self.error("the trajectory must be a list of steps")
        names = [_names(step) for step in self.steps[: MAX_STEPS + 1]]
        if max(len(names), sum(map(len, names))) > MAX_STEPS:
            raise self.error(f"the trajectory is longer than the limit of {MAX_STEPS:,} steps")
        return names

    def walk(self, episode: Episode, dataset: Dataset) -> tuple[int, ...]:
        """The nodes walked. They must lead from the episode's start along the graph's edges."""
        graph, names = dataset.graph, [name for step in self.names() for name in step]
        try:
            nodes = as_nodes(names, graph.index, _building(episode, dataset))
        except ValueError as error:
            raise self.error(error) from None
        if nodes[0] != episode.route[0]:
            raise self.error(
                f"wrong start: {graph.ids[nodes[0]]}, not {graph.ids[episode.route[0]]}"
            )
        if jump := first_jump(nodes, graph):
            raise self.error(f"it {jump}")
        return nodes

    def thoughts_along(self, nodes: Sequence[int]) -> list[str]:
        """A text for each node of the walk, where standing still adds no node.

        A file has a thought for each step, which was had where that step ended.
        """
        if not isinstance(self.thoughts, list):
            raise self.error("its thoughts must be a list, with a text for each step")
        ends = np.cumsum([len(step) for step in self.names()]) - 1  # as places in `nodes`
        moves = np.cumsum(np.diff(nodes, prepend=nodes[0]) != 0)  # made on getting to each place
        texts = [""] * (moves[-1] + 1)
        for step, thought in enumerate(self.thoughts):
            k = moves[ends[min(step, len(ends) - 1)]]
            texts[k] = f"{texts[k]}\n{thought or ''}".strip()
        return texts


def first_jump(nodes: Sequence[int], graph: Graph) -> str | None:
    """In words, the first move that follows no edge in either direction, if there is one."""
    jump = graph.first_jump([node for node, _ in groupby(nodes)], either_way=True)
    return jump and f"jumps from {graph.ids[jump[0]]} to {graph.ids[jump[1]]} along no edge"


def read_predictions(files: Sequence[Path]) -> list[Prediction]:
    """The entries of all the files. A folder stands for the JSON files in it."""
    predictions = []
    for given in files:
        paths = sorted(given.glob("[!.]*.json*")) if given.is_dir() else [given]
        found = [
            _prediction(f"{path}, {place}", entry)
            for path in paths
            for place, entry in json_records(path, _entries)
        ]
        if not found:
            raise VLNError(f"{given} holds no records")
        predictions += found
    return predictions


def _building(episode: Episode, dataset: Dataset) -> str:
    return dataset.buildings[episode.route[0]] if dataset.buildings else ""


def _entries(value: Any) -> Any:
    """An object is one entry, or it wraps the entries, or it maps ids to entries or to walks."""
    if not isinstance(value, dict) or any(isinstance(value.get(k), list) for k in WALK_FIELDS):
        return value
    if wrapper := _first(WRAPPERS, value):
        return _entries(value[wrapper])
    if _first(ID_FIELDS, value):
        return value
    entries = {k: v if isinstance(v, dict) else {"trajectory": v} for k, v in value.items()}
    return [v if _first(ID_FIELDS, v) else v | {"instr_id": k} for k, v in entries.items()]


def _prediction(where: str, entry: dict[str, Any]) -> Prediction:
    id_field, walk_field = _first(ID_FIELDS, entry), _first(WALK_FIELDS, entry)
    if id_field is None:
        raise VLNError(f"{where}: no field {', nor '.join(map(repr, ID_FIELDS))}")
    try:
        name = as_id(entry[id_field])
    except ValueError as error:
        raise VLNError(f"{where}: {error}") from None
    steps, thoughts = entry.get(walk_field or ""), entry.get(_first(THOUGHT_FIELDS, entry) or "")
    return Prediction(where, name, steps, id_field, walk_field, thoughts)


def _first(fields: Sequence[str], entry: dict[str, Any]) -> str | None:
    return next((name for name in fields if name in entry), None)


def _names(step: object) -> list[object]:
    if not isinstance(step, list):
        return [step]
    has_angles = len(step) in (2, 3) and all(isinstance(x, int | float | None) for x in step[1:])
    return step[:1] if has_angles else step
