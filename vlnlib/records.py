"""Finished runs on disk: a folder with run.json, episodes.csv.xz and, if trained here, weights."""

import hashlib
import io
import json
import lzma
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import BaseFileLock, FileLock

from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.files import cache_root, digest, file_digest, read_json, shipped, write_atomically
from vlnlib.metrics import METRICS
from vlnlib.training.config import Config

FORMAT = 1
RECORD, EPISODES, WEIGHTS = "run.json", "episodes.csv.xz", "weights.safetensors"
RESCORE = "Trained street agents are, when run by this vlnlib: for an older run, use --retrain"
AT_THRESHOLD = "TC@"  # the column TC@0.2 holds TC with a stop threshold of 0.2
AFTER_STEP = "SR@"  # the column "SR@wrong 2" holds SR after a forced wrong second step


class Evaluation(NamedTuple):
    split: str
    table: pd.DataFrame  # as `Run.episodes` returns it, perhaps with AT_THRESHOLD or AFTER_STEP
    oracle: str | None = None
    stop_probability: dict[int, float] | None = None  # by hops past the goal


def stores(profile: str) -> list[Path]:
    """Where to look: first the runs trained here, then those that came with the project."""
    return [cache_root() / "runs" / profile, shipped("results") / profile]


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. `record` is the content of its run.json."""

    folder: Path
    record: dict[str, Any]

    @classmethod
    def load(cls, folder: Path | str) -> "Run":
        folder = Path(folder)
        try:
            record = read_json(folder / RECORD)
            version, checksum = record["format"], record.pop("checksum", None)
            if version == FORMAT and checksum != digest(record):
                raise ValueError(f"{RECORD} was altered")
            if version == FORMAT and record["episodes_sha256"] != file_digest(folder / EPISODES):
                raise ValueError(f"{EPISODES} was altered")
        except (VLNError, OSError, KeyError, TypeError, ValueError) as error:
            raise VLNError(
                f"the run in {folder} is damaged ({error}). Delete that folder, or use --retrain"
            ) from None
        if version != FORMAT:
            raise VLNError(f"the run in {folder} has format {version}, which needs a newer vlnlib")
        return cls(folder, record)

    def __repr__(self) -> str:
        return f"Run({self.experiment!r}, {self.record['profile']}, seed {self.config.seed})"

    @property
    def experiment(self) -> str:
        return str(self.record["experiment"])

    @cached_property
    def config(self) -> Config:
        return Config(**self.record["config"])

    @property
    def curve(self) -> pd.DataFrame:
        """The training loss, and the scores on the tuning split, at ten points of the run."""
        return pd.DataFrame(self.record["curve"])

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for each evaluation: what was run, on what, and the mean scores."""
        about = {"experiment": self.experiment, "seed": self.config.seed}
        return [about | scores | {"run": self.folder.name} for scores in self.record["evaluations"]]

    def episodes(self, split: str, oracle: str | None = None) -> pd.DataFrame:
        """By instr_id: `path_id`, the `path` walked as node numbers, and the scores.

        A street agent is also scored with an `oracle` for its "direction" or its "stop".
        """
        table = self._rows_of(split, oracle)[["path_id", "path", *METRICS[self.config.setting]]]
        paths = [[int(node) for node in path.split()] for path in table["path"]]
        return table.assign(path=pd.Series(paths, table.index))

    def by_threshold(self, split: str) -> pd.DataFrame:
        """A street agent's TC in each episode, with a column for each stop threshold."""
        table = self._rows_of(split, None).filter(like=AT_THRESHOLD)
        if table.empty:
            raise VLNError(f"{self} was not scored at other stop thresholds. {RESCORE}")
        return table.rename(columns=lambda name: float(name.removeprefix(AT_THRESHOLD)))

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

    def trajectories(self, split: str) -> list[dict[str, Any]]:
        """The paths with their nodes' ids, as `python -m vlnlib score` reads them."""
        ids, paths = load_dataset(self.config.dataset).graph.ids, self.episodes(split)["path"]
        return [{"instr_id": k, "trajectory": [ids[n] for n in path]} for k, path in paths.items()]

    @cached_property
    def _table(self) -> pd.DataFrame:
        text = {"instr_id": str, "path_id": str, "path": str}
        return pd.read_csv(self.folder / EPISODES, dtype=text).set_index("instr_id")

    def _rows_of(self, split: str, oracle: str | None) -> pd.DataFrame:
        kinds = [(e["split"], e["oracle"]) for e in self.record["evaluations"]]
        splits = list(dict.fromkeys(name for name, _ in kinds))
        if split not in splits:
            raise VLNError(f"{self} has no split {split!r}; choose from {splits}")
        wanted = (split, oracle or ("teacher" if self.config.agent == "teacher" else None))
        if wanted not in kinds:
            raise VLNError(f"{self} was not scored with the oracle {oracle!r}. {RESCORE}")
        return self._table[self._table["evaluation"] == kinds.index(wanted)]


def write_record(folder: Path, record: dict[str, Any], results: Sequence[Evaluation]) -> None:
    config = Config(**record["config"])
    evaluations = [
        {
            "dataset": config.dataset,
            "split": split,
            "instructions": config.instructions,
            "oracle": oracle,
            "episodes": len(table),
        }
        | {name: round(float(table[name].mean()), 4) for name in METRICS[config.setting]}
        for split, table, oracle, _ in results
    ]
    stops = {
        e.split: {str(hops): round(p, 4) for hops, p in e.stop_probability.items()}
        for e in results
        if e.stop_probability is not None
    }
    table = pd.concat(dict(enumerate(e.table for e in results)), names=["evaluation"])
    table["path"] = [" ".join(map(str, path)) for path in table["path"]]
    text = io.StringIO()
    table.to_csv(text, float_format="%.5g", lineterminator="\n")
    packed = lzma.compress(text.getvalue().encode())
    record = {"format": FORMAT, **record, "evaluations": evaluations}
    record |= {"stop_probability": stops} if stops else {}
    record["episodes_sha256"] = hashlib.sha256(packed).hexdigest()
    write_atomically(folder / EPISODES, packed)
    content = json.dumps(record | {"checksum": digest(record)}, indent=1, ensure_ascii=False)
    write_atomically(folder / RECORD, f"{content}\n".encode())


def lock(folder: Path) -> BaseFileLock:
    """Held by whoever is making the run in `folder`."""
    return FileLock(folder.with_name(f".{folder.name}.lock"))


def move_into_place(draft: Path, folder: Path) -> None:
    """Rename a finished draft to `folder`. At no moment does that name hold half a run."""
    old = folder.with_name(f".{folder.name}.old")
    shutil.rmtree(old, ignore_errors=True)
    if folder.exists():
        folder.rename(old)
    draft.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
