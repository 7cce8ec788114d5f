"""Which episodes are to be scored, and which of them each prediction is for."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from vlnlib.datasets import Dataset, Episode, r2r, streets
from vlnlib.errors import VLNError
from vlnlib.files import user_path
from vlnlib.scoring.predictions import Prediction, first_jump, read_predictions

Splits = Callable[[], dict[str, list[Episode]]]  # read only if some prediction is out of place
Name = Callable[[Episode], str]


def with_annotations(dataset: Dataset, path: Path | str) -> Dataset:
    """The data set's world with the episodes of a file, as one split that has the file's name."""
    path, graph = user_path(path), dataset.graph
    episodes = read_own_episodes(path, dataset)
    if not episodes:
        raise VLNError(f"{path} holds no instructions")
    for route, name in {episode.route: episode.id for episode in episodes}.items():
        if jump := first_jump(route, graph):
            raise VLNError(f"{path}: the route of episode {name} {jump}")
    return replace(dataset, splits={path.name: episodes.copy})


def episodes_of(dataset: Dataset, split: str) -> dict[str, Episode]:
    """By id, the episodes of a split, or of several whose names are joined by commas."""
    found: dict[str, Episode] = {}
    for name in [split] if split in dataset.splits else split.split(","):
        for episode in dataset.episodes(name.strip()):
            if found.setdefault(episode.id, episode) != episode:
                raise VLNError(f"two different episodes of {split} have the id {episode.id}")
    return found


def match(dataset: Dataset, split: str, files: Sequence[Path]) -> list[tuple[Episode, Prediction]]:
    """The predictions that are for episodes of the split. A warning accounts for the others."""
    episodes, predictions = list(episodes_of(dataset, split).values()), read_predictions(files)
    splits = cache(partial(_splits_at_hand, dataset))
    name = _naming(dataset, episodes, splits, predictions)
    wanted = _Index(dataset, episodes, name)

    @cache
    def known() -> dict[str, _Index]:
        return {key: _Index(dataset, found, name) for key, found in splits().items()}

    def home(p: Prediction) -> str | None:
        """Ids can repeat between splits, so the walk must also start in the right place."""
        return next((key for key, found in known().items() if found.fits(p)), None)

    def why_left_out(p: Prediction) -> str | None:
        if wanted.fits(p) or (wanted.find(p) and not home(p)):
            return None
        if other := home(p):
            return f"belong to {other} (--split {split},{other} would add them)"
        if p.id.endswith("_3") and f"{p.id[:-2]}_2" in wanted.episodes:
            return "are for a path's fourth instruction, which the leaderboard ignores"
        return "match no episode (--annotations takes episodes of your own)"

    pairs, left_out = [], defaultdict(list)
    for p in predictions:
        if reason := why_left_out(p):
            left_out[reason].append(p.id)
        elif episode := wanted.find(p):
            pairs.append((episode, p))
    reasons = ". ".join(
        f"Entries that {reason}: {len(ids)}, such as {ids[0]:.60}"
        for reason, ids in left_out.items()
    )
    if not pairs:
        example = f"{dataset.name} {split}, whose {len(episodes)} episodes have ids such as"
        raise VLNError(f"{describe(files)} has no episode of {example} {episodes[0].id}. {reasons}")
    if left_out:
        count = f"{len(predictions) - len(pairs)} of the {len(predictions)}"
        warnings.warn(f"{describe(files)}: left out {count} entries. {reasons}", stacklevel=3)
    return pairs


def describe(files: Sequence[Path]) -> str:
    return f"{files[0]} (with {len(files) - 1} more)" if len(files) > 1 else str(files[0])


class _Index:
    """Episodes by their `name`. Those that share it are told apart by their starts."""

    def __init__(self, dataset: Dataset, episodes: list[Episode], name: Name) -> None:
        named = defaultdict(list)
        for episode in episodes:
            named[name(episode)].append(episode)
            named[at_start(name(episode), dataset.graph.ids[episode.route[0]])].append(episode)
        self.dataset = dataset
        self.episodes = {key: found[0] for key, found in named.items() if len(found) == 1}

    def find(self, p: Prediction) -> Episode | None:
        return self.episodes.get(at_start(p.id, p.start)) or self.episodes.get(p.id)

    def fits(self, p: Prediction) -> bool:
        """Whether the prediction names an episode, and begins at its start."""
        episode = self.find(p)
        return episode is not None and p.starts(episode, self.dataset)


def _own_id(episode: Episode) -> str:
    return episode.id


def _other_id(episode: Episode) -> str:
    return episode.other_id or episode.id


def _naming(
    dataset: Dataset, episodes: list[Episode], splits: Splits, predictions: list[Prediction]
) -> Name:
    """Which of the episodes' two ids the predictions use.

    The two ranges may overlap, so the walks decide: the right id is the one under which more of
    them begin at their episode's start.
    """
    if not any(episode.other_id for episode in episodes):
        return _own_id

    def fitting(name: Name, among: list[Episode]) -> int:
        return sum(map(_Index(dataset, among, name).fits, predictions))

    field = predictions[0].id_field
    expected = _other_id if field in ("idx", "id") else _own_id
    if fitting(expected, episodes) == len(predictions):
        return expected
    everywhere = list({*episodes, *chain.from_iterable(splits().values())})
    best = max((expected, _own_id, _other_id), key=lambda name: fitting(name, everywhere))
    if best is not expected and dataset.setting == "streets":
        kind = "id, not its instructions_id" if best is _other_id else "instructions_id, not its id"
        warnings.warn(f"going by the walks' starts, {field} holds map2seq's {kind}", stacklevel=4)
    return best


def _splits_at_hand(dataset: Dataset) -> dict[str, list[Episode]]:
    """Scoring one split does not need the files of the others."""
    found = {}
    for split in dataset.splits:
        with suppress(VLNError):
            found[split] = dataset.episodes(split)
    return found


def read_own_episodes(path: Path, world: Dataset) -> list[Episode]:
    """Every instruction of the file. Where ids repeat, something else has to tell them apart."""
    if world.setting == "streets":  # Touchdown and map2seq both count from 0, and are often merged
        episodes = streets.read_episodes(path, world.graph)
        counts = Counter(episode.id for episode in episodes)
        episodes = [
            replace(e, id=at_start(e.id, world.graph.ids[e.route[0]])) if counts[e.id] > 1 else e
            for e in episodes
        ]
    else:
        episodes = r2r.read_annotations(path, world.graph, per_path=None)
        if _repeated(episodes):
            episodes = [replace(e, id=e.other_id or e.id, other_id="") for e in episodes]
    if name := _repeated(episodes):
        raise VLNError(f"{path} has two episodes with the id {name}; give each record its own")
    return episodes


def at_start(name: str, start: str) -> str:
    """The id of an episode that shares its name with others, by the id of its first node."""
    return f"{name}@{start}"


def _repeated(episodes: list[Episode]) -> str | None:
    counts = Counter(episode.id for episode in episodes)
    return next((name for name, count in counts.items() if count > 1), None)
