"""Finished runs on disk: a folder with run.json, episodes.csv.xz and, if trained here, weights."""

import hashlib
import json
import lzma
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.errors import VLNError
from vlnlib.files import digest, file_digest, read_json, shipped, user_path, write_atomically
from vlnlib.metrics import HEADLINE, METRICS, Paths, score
from vlnlib.training.config import Config

FORMAT = 1
RECORD, EPISODES = "run.json", "episodes.csv.xz"
SCORES = {name for names in METRICS.values() for name in names}
RESCORE = "Trained agents with one instruction are: for an older run, use --retrain"
AFTER_STEP = "SR@"  # the column "SR@wrong 2" holds SR after a forced wrong second step
THOUGHTS = "thoughts"  # this column holds a JSON list, with a text for each node of the path
ANSWERS, ILLEGAL = (
    "answers",
    "illegal_answers",
)  # a text agent's: all, and those that were no action
FOLD = "fold"  # in a cross-validated run, this column says which fold's agent walked an episode


class Evaluation(NamedTuple):
    split: str
    table: pd.DataFrame  # as `Run.episodes` returns it, perhaps with columns such as TC@0.2
    oracle: str | None = None
    stop_probability: dict[int, float] | None = None  # by hops past the goal


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. `record` is the content of its run.json."""

    folder: Path
    record: dict[str, Any]
    unstored: pd.DataFrame | None = field(default=None, compare=False)  # in place of EPISODES

    @classmethod
    def load(cls, folder: Path | str) -> "Run":
        folder = user_path(folder)
        try:
            record = read_json(folder / RECORD)
            version, checksum = record["format"], record.pop("checksum", None)
            if version == FORMAT and checksum != digest(record):
                raise ValueError(f"{RECORD} was altered")
            if version == FORMAT and record["episodes_sha256"] != file_digest(folder / EPISODES):
                raise ValueError(f"{EPISODES} was altered")
        except (VLNError, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise VLNError(
                f"the run in {folder} is damaged ({error}). Delete that folder, or use --retrain"
            ) from None
        if version != FORMAT:
            raise VLNError(f"the run in {folder} has format {version}, which needs a newer vlnlib")
        return cls(folder, record)

    @classmethod
    def in_memory(
        cls, source: Path, record: dict[str, Any], results: Sequence[Evaluation]
    ) -> "Run":
        """A run that is not stored. `source` is the file or the weights' folder that it is from."""
        record, table = _tabulate({"cost": {}, "curve": []} | record, results)
        return cls(source, record, table.reset_index("evaluation"))

    def __repr__(self) -> str:
        where = self.record["profile"] or self.folder.name
        return f"Run({self.experiment!r}, {where}, seed {self.config.seed})"

    @property
    def experiment(self) -> str:
        """Its name together with any changes, such as `arc[hidden=128]`. Seeds share this."""
        return str(self.record["experiment"])

    @property
    def name(self) -> str:
        return self._name_and_changes[0]

    @property
    def changes(self) -> dict[str, Any]:
        """The settings in which the run departs from the experiment of its `name`."""
        return self._name_and_changes[1]

    @cached_property
    def _name_and_changes(self) -> tuple[str, dict[str, Any]]:
        if "name" in self.record:
            return self.record["name"], self.record["changes"]
        name, _, rest = self.experiment.partition("[")  # some stored runs have only this text
        return name, {k: x for k, x in self.config if f",{k}={x}," in f",{rest[:-1]},"}

    @cached_property
    def config(self) -> Config:
        return Config.stored(self.record["config"])

    @property
    def edits(self) -> dict[str, str]:
        """Where the library's code that made it was not the released code: a hash, by name."""
        return dict(self.record.get("inputs", {}).get("edits", {}))

    @property
    def trained(self) -> bool:
        """False for Random, for the teacher, and for another system's trajectories."""
        return "training_seconds" in self.record["cost"]

    @cached_property
    def origin(self) -> str:
        """Whose run it is: "published", "your rerun" (of a published one), "yours", or "file" if
        it holds another system's trajectories."""
        if not self.record["profile"]:
            return "file"
        store = shipped("results") / self.record["profile"]
        if self.folder.parent == store:
            return "published"
        for folder in store.glob(f"{self.name}-seed{self.config.seed}-*"):
            with suppress(VLNError):  # a damaged run is nobody's twin
                twin = Run.load(folder)
                if twin._made_from == self._made_from:
                    return "published" if twin.record == self.record else "your rerun"
        return "yours"

    @property
    def _made_from(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.config.departures(), self.record["inputs"]

    @property
    def splits(self) -> list[str]:
        """The splits that it was scored on."""
        return list(dict.fromkeys(scores["split"] for scores in self.record["evaluations"]))

    @property
    def reported(self) -> str:
        """Its data set's reported split, or else the last one that it was scored on."""
        return self.config.splits[1] if self.config.splits[1] in self.splits else self.splits[-1]

    @property
    def curve(self) -> pd.DataFrame:
        """The training loss, and the scores on the tuning split, at ten points of the run."""
        return pd.DataFrame(self.record["curve"])

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for each evaluation: what was run, on what, and the mean scores."""
        about = {"experiment": self.experiment, "seed": self.config.seed}
        where = {"origin": self.origin, "run": self.folder.name}
        return [about | scores | where for scores in self.record["evaluations"]]

    def episodes(self, split: str, oracle: str | None = None) -> pd.DataFrame:
        """By instr_id: `path_id`, the `path` walked as node numbers, and the scores.

        A street agent is also scored with an `oracle` for its "direction" or its "stop".
        """
        table = self.scores(split, oracle)
        table.insert(1, "path", self.evaluation(split, oracle)["path"])
        return table

    def evaluation(self, split: str, oracle: str | None = None) -> pd.DataFrame:
        """`episodes` with all the other columns that were recorded."""
        table = self._rows_of(split, oracle).drop(columns="evaluation")
        paths = pd.Series([list(map(int, x.split())) for x in table["path"]], table.index)
        return table.assign(path=paths)

    def folds(self, split: str) -> pd.Series:
        """For each episode, the fold whose agent walked it; 0 if the run has a single agent."""
        table = self._rows_of(split, None)
        return table[FOLD] if FOLD in table else pd.Series(0, table.index)

    def scores(self, split: str, oracle: str | None = None) -> pd.DataFrame:
        """`episodes` without the paths, which is quicker."""
        table = self._rows_of(split, oracle)
        return table[["path_id", *(name for name in table.columns.tolist() if name in SCORES)]]

    def by_threshold(self, split: str) -> pd.DataFrame:
        """Each episode's TC, or in rooms its SPL, with a column for each stop threshold."""
        prefix = f"{HEADLINE[self.config.setting]}@"  # as in TC@0.2
        table = self._rows_of(split, None).filter(like=prefix)
        if table.empty:
            raise VLNError(f"{self} was not scored at other stop thresholds. {RESCORE}")
        return table.rename(columns=lambda name: float(name.removeprefix(prefix)))

    def after_forced_step(self, kind: str) -> pd.DataFrame:
        """A room agent's SR in val-unseen, when led along the route and then one step the "wrong"
        or the "right" way. A column for each step; NaN where that was not tried."""
        prefix = f"{AFTER_STEP}{kind} "
        table = self._rows_of(self.config.splits[1], None).filter(like=prefix)
        if table.empty:
            raise VLNError(
                f"{self} was not scored after a forced {kind!r} step. Trained room agents with one "
                "instruction and no fine-tuning are; for an older run, use --retrain"
            )
        return table.rename(columns=lambda name: int(name.removeprefix(prefix)))

    def stop_probability(self, split: str) -> pd.Series:
        """A street agent's mean p(STOP) by hops past the goal, while the teacher steers it."""
        self._rows_of(split, "direction")
        return pd.Series(self.record["stop_probability"][split]).rename(index=int).sort_index()

    def thoughts(self, split: str) -> dict[str, list[str]]:
        """By instr_id, what the agent thought at each node of its path, if that was recorded."""
        table = self._rows_of(split, None)
        if THOUGHTS not in table:
            return {}
        return {name: json.loads(text) for name, text in table[THOUGHTS].dropna().items()}

    def trajectories(self, split: str) -> list[dict[str, Any]]:
        """The paths with their nodes' ids, as `python -m vlnlib score` reads them."""
        ids, paths = load_dataset(self.config.dataset).graph.ids, self.episodes(split)["path"]
        thoughts = self.thoughts(split)
        return [
            {"instr_id": name, "trajectory": [ids[node] for node in path]}
            | ({THOUGHTS: thoughts[name]} if name in thoughts else {})
            for name, path in paths.items()
        ]

    @cached_property
    def _tables(self) -> list[pd.DataFrame]:
        """The episodes of each evaluation."""
        table = self._read_episodes() if self.unstored is None else self.unstored
        table = table.copy()  # gathers its columns in one block, from which rows are taken faster
        return [rows for _, rows in table.groupby("evaluation")]

    def _read_episodes(self) -> pd.DataFrame:
        text = {"instr_id": str, "path_id": str, "path": str}
        return pd.read_csv(
            self.folder / EPISODES, dtype=text, keep_default_na=False, na_values=[""]
        ).set_index("instr_id")

    def _rows_of(self, split: str, oracle: str | None) -> pd.DataFrame:
        kinds = [(e["split"], e["oracle"]) for e in self.record["evaluations"]]
        if split not in self.splits:
            raise VLNError(f"{self} has no split {split!r}; choose from {self.splits}")
        wanted = (split, oracle or ("teacher" if (split, "teacher") in kinds else None))
        if wanted not in kinds:
            raise VLNError(f"{self} was not scored with the oracle {oracle!r}. {RESCORE}")
        return self._tables[kinds.index(wanted)]


def episode_table(dataset: Dataset, episodes: Sequence[Episode], paths: Paths) -> pd.DataFrame:
    """These paths with their scores, as an `Evaluation` holds them."""
    table = score(dataset, episodes, paths)
    table.insert(0, "path", pd.Series([[n for n, _ in groupby(p)] for p in paths], table.index))
    table.insert(0, "path_id", [episode.path_id for episode in episodes])
    return table


def write_record(folder: Path, record: dict[str, Any], results: Sequence[Evaluation]) -> None:
    record, table = _tabulate(record, results)
    packed = lzma.compress(table.to_csv(float_format="%.5g", lineterminator="\n").encode())
    record["episodes_sha256"] = hashlib.sha256(packed).hexdigest()
    write_atomically(folder / EPISODES, packed)
    content = json.dumps(record | {"checksum": digest(record)}, indent=1, ensure_ascii=False)
    write_atomically(folder / RECORD, f"{content}\n".encode())


def _tabulate(
    record: dict[str, Any], results: Sequence[Evaluation]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The record with each evaluation's mean scores, and all their episodes in one table."""
    config = Config.stored(record["config"])
    evaluations = [
        {
            "dataset": config.dataset,
            "split": split,
            "instructions": config.instructions,
            "oracle": oracle,
            "episodes": len(table),
        }
        | {name: round(float(table[name].mean()), 4) for name in METRICS[config.setting]}
        | {name: int(table[name].sum()) for name in (ANSWERS, ILLEGAL) if name in table}
        for split, table, oracle, _ in results
    ]
    stops = {
        e.split: {str(hops): round(p, 4) for hops, p in e.stop_probability.items()}
        for e in results
        if e.stop_probability is not None
    }
    table = pd.concat(dict(enumerate(e.table for e in results)), names=["evaluation"])
    table["path"] = [" ".join(map(str, path)) for path in table["path"]]
    record = {"format": FORMAT, **record, "evaluations": evaluations}
    return record | ({"stop_probability": stops} if stops else {}), table
