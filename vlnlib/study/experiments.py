"""From experiments' names to jobs.

An experiment says what is compared, and a profile says on which data and at what size. Both are
declared in `vlnlib/recipes`, in the file of the paper that they belong to.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vlnlib.datasets import Dataset, load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.datasets.mirror import in_english
from vlnlib.errors import VLNError
from vlnlib.files import user_path
from vlnlib.recipes import l2stop, press
from vlnlib.study.parameters import check_settings, parse_settings, split_name
from vlnlib.training.config import Config
from vlnlib.training.declarations import EXPERIMENTS, OBSERVATIONS, Experiment, Settings


@dataclass(frozen=True)
class Profile:
    streets: Settings
    rooms: Settings
    tuning: Settings  # for room runs that fine-tune their language model
    encoders: dict[str, str]  # which models stand behind "bert", "gpt" and "street-bert"
    seeds: tuple[int, ...]


PROFILES = {
    name: Profile(
        l2stop.SIZES[name], press.SIZES[name], press.TUNING[name], press.ENCODERS[name], seeds
    )
    for name, seeds in {"quick": (0,), "study": (0, 1, 2), "paper": (0, 1, 2)}.items()
}


@dataclass(frozen=True)
class Job:
    """A run that is asked for."""

    name: str  # of its experiment
    changed: tuple[str, ...]  # the settings in which it departs from that experiment
    profile: str
    config: Config

    @property
    def changes(self) -> Settings:
        return {name: getattr(self.config, name) for name in self.changed}

    @property
    def experiment(self) -> str:
        """Its name together with any changes, such as `arc[hidden=128]`."""
        return self.name + changes_text(self.changes)

    def description(self) -> dict[str, Any]:
        """The part of a run's record that says what was asked for."""
        about = {"experiment": self.experiment, "name": self.name, "changes": self.changes}
        return about | {"profile": self.profile, "config": self.config.model_dump()}

    def __str__(self) -> str:
        return f"{self.experiment} seed {self.config.seed}"


def changes_text(changes: Settings) -> str:
    text = ",".join(sorted(f"{name}={value}" for name, value in changes.items()))
    return f"[{text}]" if text else ""


def get_profile(name: str) -> Profile:
    if not isinstance(name, str) or name not in PROFILES:
        raise VLNError(f"profile = {name!r}: choose from {', '.join(PROFILES)}")
    return PROFILES[name]


def profile_datasets(profile: str) -> tuple[Dataset, Dataset]:
    """A profile's street data set, and its room data set."""
    chosen = get_profile(profile)
    return load_dataset(chosen.streets["dataset"]), load_dataset(chosen.rooms["dataset"])


def plan(
    experiments: Sequence[str], profile: str = "quick", seeds: Sequence[int] = (), **changes: Any
) -> list[Job]:
    """A job for each experiment and seed; no seeds means the profile's own.

    `changes` are `Config` settings. One that an experiment never reads gets a warning, because a
    comparison with it would show a false absence of any effect. A name may bring changes of its
    own, as in `arc[updates=700]`. That is a point of a sweep, and has the profile's usual seeds.
    """
    usual_seeds = get_profile(profile).seeds
    _check_request(experiments, seeds, changes)
    unread: dict[str, list[Job]] = defaultdict(list)
    jobs = []
    for asked_for in experiments:
        name, typed = split_name(asked_for) if isinstance(asked_for, str) else (asked_for, {})
        experiment = EXPERIMENTS[name]
        own_changes = changes | parse_settings(typed)
        _check_request([], [], own_changes)
        config = _configure(experiment, profile, own_changes)
        before = config.defaults | usual_settings(name, profile, config.dataset)
        changed = tuple(sorted(k for k, value in config if value != before[k]))
        own_seeds = seeds or (usual_seeds if typed else _seeds(experiment, profile))
        jobs += [Job(name, changed, profile, config.replace(seed=seed)) for seed in own_seeds]
        asked = {k for k, value in own_changes.items() if value != before.get(k)}
        if not EXPERIMENTS.is_built_in(name):  # some of ours remove a part, and keep its settings
            asked |= experiment.settings.keys()
        for setting in asked - config.reads():
            unread[setting].append(jobs[-1])
    trains = any(job.config.learns for job in jobs)
    for setting, deaf in sorted(unread.items()):
        # Random and the teacher stand beside trained agents in many plans, and need no remark.
        if names := [job.name for job in deaf if job.config.learns or not trains]:
            problem = f"the setting {setting} has no effect on {', '.join(names)}"
            warnings.warn(f"{problem}, where it is never read", stacklevel=2)
    return list(dict.fromkeys(jobs))


def _seeds(experiment: Experiment, profile: str) -> Sequence[int]:
    """Only `study` gives more than its usual seeds: under `paper`, one can cost days."""
    usual = PROFILES[profile].seeds
    count = experiment.seeds or len(usual)
    return range(count) if profile == "study" else usual[:count]


def usual_settings(name: str, profile: str, dataset: str) -> Settings:
    """What a job's changes depart from: its experiment, with the settings that its data set has."""
    usual = _configure(EXPERIMENTS[name], profile, {})
    open_to_it = usual.reads() - EXPERIMENTS[name].settings.keys()
    return dict(usual) | {k: x for k, x in DATASETS[dataset].settings.items() if k in open_to_it}


def _check_request(experiments: object, seeds: object, changes: Settings) -> None:
    if isinstance(experiments, str):
        raise VLNError(f"experiments must be a list of names, such as {[experiments]}")
    if isinstance(seeds, int | str):
        raise VLNError(f"seeds must be a list, such as [0, 1, 2]; got {seeds!r}")
    if "seed" in changes or "agent" in changes:
        raise VLNError("seed and agent are chosen by the seeds and the experiment, not as settings")
    check_settings(changes)


def _is_foreign(name: str) -> bool:
    """Whether this is a user's data set whose training instructions are not in English."""
    if DATASETS.is_built_in(name) or "train" not in load_dataset(name).splits:
        return False
    return not in_english(load_dataset(name).episodes("train"))


def _configure(experiment: Experiment, profile_name: str, changes: Settings) -> Config:
    """The profile's settings give way to the data set's, those to the experiment's, and those to
    the changes. The observations that it has under `study` alone count as that profile's."""
    profile = get_profile(profile_name)
    check_settings(experiment.under(profile_name))
    sizes, asked = getattr(profile, experiment.setting), experiment.under(profile_name) | changes
    if "observations" in asked.keys() - experiment.settings.keys() - changes.keys():
        sizes = sizes | {"observations": asked.pop("observations")}
    dataset = DATASETS[(sizes | asked)["dataset"]]
    check_settings(dataset.settings)
    if dataset.setting != experiment.setting:
        raise VLNError(
            f"dataset = {asked['dataset']!r} is not possible for {experiment.label}, which is an "
            f"experiment for {experiment.setting}"
        )
    if OBSERVATIONS[dataset.setting][sizes["observations"]].needs not in dataset.holds:
        sizes = sizes | {"observations": dataset.holds[0]}  # the run's name will say so
    if (dataset.settings | asked).get("image_features"):
        sizes = sizes | {"observations": "image-features"}
    observations = (sizes | dataset.settings | asked)["observations"]
    if (observations, dataset.setting) == ("image-features", "rooms"):
        from vlnlib.vision.image_features import width_without_class_scores

        file = user_path(str((dataset.settings | asked).get("image_features", "")))
        sizes = sizes | {"feature_width": width_without_class_scores(file)}
    if not OBSERVATIONS[dataset.setting][observations].mirrors:
        sizes = sizes | {"mirror": False}  # nobody has photographed the mirror image of a street
    if sizes.get("mirror") and _is_foreign((sizes | asked)["dataset"]):
        sizes = sizes | {"mirror": False}
    if (sizes | dataset.settings | asked).get("encoder", "lstm") == "lstm":
        sizes = sizes | {"vector_dropout": 0.0}  # learned words have `word_dropout` in its place
    settings = (profile.tuning if asked.get("tuning_share") else {}) | sizes
    settings |= dataset.settings | asked
    if isinstance(encoder := settings.get("encoder"), str):
        settings["encoder"] = profile.encoders.get(encoder, encoder)
    draft = Config.stored(settings)
    if not draft.learns:
        settings = {name: x for name, x in settings.items() if name in draft.reads()}
    # Of the settings that parts declare, a config holds those that its own parts read, and
    # only where it or its experiment departs from their default.
    departs = {
        k
        for k, x in draft.defaults.items()
        if {settings.get(k, x), experiment.under(profile_name).get(k, x)} != {x}
    }
    config = Config(
        **{k: x for k, x in settings.items() if k in Config.model_fields or k in departs}
    )
    if "updates" in asked or not draft.learns:  # the budget scales only the profile's number
        return config
    return config.replace(updates=math.ceil(config.updates * experiment.budget))
