"""An experiment says what is compared. A profile says on which data, and at what size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from vlnlib.datasets import Dataset, load_dataset
from vlnlib.errors import VLNError
from vlnlib.models.language_model import BERT, CAPTION_MODEL, GPT, SMALL_BERT, SMALL_GPT
from vlnlib.training.config import Config

Settings = dict[str, Any]


@dataclass(frozen=True)
class Profile:
    streets: Settings
    rooms: Settings
    tuning: Settings  # for room runs that fine-tune their language model
    encoders: dict[str, str]  # which models stand behind "bert", "gpt" and "street-bert"
    seeds: tuple[int, ...]


PROFILES = {
    "quick": Profile(
        streets=dict(
            dataset="town", observations="panoramas", view_width=32, text_hidden=24, hidden=48,
            word_width=16, updates=120, optimiser="muon", learning_rate=0.03,
        ),
        rooms=dict(
            dataset="houses", observations="panoramas", view_width=16, angle_repeats=2,
            word_width=48, updates=100, optimiser="muon", learning_rate=0.03,
        ),
        tuning=dict(tuned_layers=1, tuning_rate=2e-5),
        encoders={"bert": SMALL_BERT, "gpt": SMALL_GPT, "street-bert": SMALL_BERT},
        seeds=(0,),
    ),
    "study": Profile(
        streets=dict(
            dataset="map2seq-small", observations="places", mirror=True, updates=1400,
            optimiser="muon", learning_rate=0.02, min_count=16, word_dropout=0.1, weight_decay=0.2,
        ),
        rooms=dict(
            dataset="r2r", observations="captions", view_width=24, word_width=128, text_hidden=64,
            hidden=128, updates=500, batch_size=64, optimiser="muon", learning_rate=0.01,
            dropout=0.2, word_dropout=0.1, weight_decay=0.1,
        ),
        tuning=dict(tuned_layers=1, tuning_rate=1e-4),
        encoders={"bert": BERT, "gpt": GPT, "street-bert": CAPTION_MODEL},
        seeds=(0, 1, 2),
    ),
    "paper": Profile(
        streets=dict(
            dataset="touchdown", observations="resnet", view_width=256, text_hidden=256, hidden=256,
            updates=10_200, batch_size=64, optimiser="adam", learning_rate=2.5e-4,
            schedule="constant", clip=0.0, precision="auto",
        ),
        rooms=dict(
            dataset="r2r", observations="resnet", angle_repeats=32, word_width=256, whiten=False,
            text_hidden=1024, hidden=1024, updates=20_000, batch_size=24, optimiser="adamax",
            learning_rate=1e-4, schedule="constant", weight_decay=5e-4, dropout=0.4,
            precision="auto",
        ),
        tuning=dict(tuned_layers=0, tuning_rate=5e-5, tuning_batch_size=16),
        encoders={"bert": BERT, "gpt": GPT, "street-bert": BERT},
        seeds=(0, 1, 2),
    ),
}  # fmt: skip

LONG = ", twice as long"
L2STOP = dict(head="l2stop", key_points=True, stop_weight=20.0, direction_weight=0.6)
SAMPLING = {
    "": ("stochastic sampling", 0.6),  # the ε of PRESS's own recipe for a frozen BERT
    "-tf": ("teacher forcing", 1.0),
    "-sf": ("student forcing", 0.0),
}
TUNING = {
    "frozen": ("frozen throughout", 0.0),
    "two-stage": ("two stages", 0.25),
    "tuned": ("fine-tuned from the start", 1.0),
}
TUNING_BUDGET = 0.5  # an update that fine-tunes costs over ten times as much
PRESS = dict(agent="press", encoder="bert", epsilon=SAMPLING[""][1])
FOLLOWER = dict(agent="follower", epsilon=0.0)
THREE = dict(instructions=3)


@dataclass(frozen=True)
class Experiment:
    label: str
    setting: str
    settings: Settings
    budget: float = 1  # how many times the profile's updates


def _variant(label: str, **changes: Any) -> Experiment:
    """ARC + L2STOP with something changed."""
    return Experiment(label, "streets", dict(agent="arc") | L2STOP | changes)


def _ladder(
    setting: str, start: Settings, rungs: dict[str, tuple[str, Settings, float]]
) -> dict[str, Experiment]:
    """Each rung keeps the settings of those below it, and adds its own."""
    ladder, settings = {}, dict(agent="scout") | start
    for name, (text, idea, budget) in rungs.items():
        settings = settings | idea
        ladder[name] = Experiment(text, setting, settings, budget)
    return ladder


STREET_LADDER = _ladder(
    "streets",
    {},
    {
        "scout-streets-stacked": ("stacked LSTMs", {}, 1),
        "scout-streets-words": ("+ words in view", dict(match_words=True), 1),
        "scout-streets-angles": ("+ exit angles", dict(exit_angles=True), 1),
        "scout-streets": ("Scout on streets", dict(generated=12_000, dropout=0.1), 1.5),
    },
)
ROOM_LADDER = _ladder(
    "rooms",
    dict(epsilon=PRESS["epsilon"]),
    {
        "scout-rooms-candidates": ("candidate network", {}, 1),
        "scout-rooms-odometry": ("+ odometry", dict(odometry=True), 1),
        "scout-rooms": ("Scout in rooms", dict(match_words=True), 1),
    },
)
_TABLE_1 = {
    f"{agent}{suffix}": Experiment(agent.upper() + name, "streets", dict(agent=agent) | head)
    for agent in ("ga", "rconcat", "arc")
    for suffix, name, head in (("", "", {}), ("-l2stop", " + L2STOP", L2STOP))
}
EXPERIMENTS = {
    "street-random": Experiment("Random", "streets", dict(agent="random")),
    "street-teacher": Experiment("Teacher (oracle)", "streets", dict(agent="teacher")),
    **_TABLE_1,
    **{
        f"{name}-long": replace(usual, label=usual.label + LONG, budget=2)
        for name, usual in _TABLE_1.items()
    },
    "l2stop-one-branch": _variant("one branch", head="one-branch"),
    "l2stop-no-key-points": _variant("no key points", key_points=False),
    "l2stop-no-weighting": _variant("no weighting", stop_weight=1.0),
    "l2stop-separate": _variant("separate", branches="separate"),
    "l2stop-shared-encoder": _variant("shared encoder", branches="shared-encoder"),
    "l2stop-shared-decoder": _variant("shared decoder", branches="shared-decoder"),
    "l2stop-blind": _variant("blind", blind=True),
    "l2stop-no-instruction": _variant("no instruction", no_instruction=True),
    **{
        f"l2stop-gamma-{x}": _variant(f"γ = {x}", direction_weight=x) for x in (0.1, 0.3, 0.8, 0.95)
    },
    **{f"l2stop-lambda-{x}": _variant(f"λ = {x}", stop_weight=float(x)) for x in (5, 40, 80)},
    "room-random": Experiment("Random", "rooms", dict(agent="random")),
    "room-teacher": Experiment("Teacher (oracle)", "rooms", dict(agent="teacher")),
    "follower": Experiment("Follower", "rooms", FOLLOWER),
    "follower-three": Experiment("Follower, three instructions", "rooms", FOLLOWER | THREE),
    "press-three": Experiment("PRESS, three instructions", "rooms", PRESS | THREE),
    "press-falling": Experiment(
        "falling ε", "rooms", PRESS | dict(epsilon=0.2, epsilon_schedule="falling")
    ),
    **{
        f"press-epsilon-{x}": Experiment(f"ε = {x}", "rooms", PRESS | dict(epsilon=x))
        for x in (0.2, 0.4, 0.8)
    },
    **{
        f"press-{encoder}-{name}": Experiment(
            f"{encoder.upper()}, {text}",
            "rooms",
            PRESS | dict(encoder=encoder, tuning_share=share),
            TUNING_BUDGET,
        )
        for encoder in ("gpt", "bert")
        for name, (text, share) in TUNING.items()
    },
    "l2stop-sampling": _variant("ARC + L2STOP, sampled", epsilon=PRESS["epsilon"]),
    "l2stop-pretrained": _variant(
        "ARC + L2STOP, pretrained", encoder="street-bert", word_width=128
    ),
    "press-l2stop": Experiment(
        "LSTM + L2STOP", "rooms", PRESS | L2STOP | dict(encoder="lstm", key_points=False)
    ),
    "press-two-branches": Experiment(
        "LSTM + two branches", "rooms", PRESS | dict(encoder="lstm", head="l2stop")
    ),
    **STREET_LADDER,
    **ROOM_LADDER,
    "press-blind": Experiment("blind", "rooms", PRESS | dict(blind=True)),
    "press-no-instruction": Experiment(
        "no instruction", "rooms", PRESS | dict(encoder="lstm", no_instruction=True)
    ),
} | {
    f"press-{encoder}{suffix}": Experiment(
        f"{encoder.upper()}, {name}", "rooms", dict(agent="press", encoder=encoder, epsilon=epsilon)
    )
    for encoder in ("lstm", "gpt", "bert")
    for suffix, (name, epsilon) in SAMPLING.items()
}
# To save time, these get only the profile's first seed, unless seeds are given.
ONE_SEED = {
    *(f"l2stop-gamma-{x}" for x in (0.1, 0.3, 0.95)),
    *(f"l2stop-lambda-{x}" for x in (5, 40)),
}


@dataclass(frozen=True)
class Job:
    """A run that is asked for. `experiment` names any changed settings: `arc[hidden=128]`."""

    experiment: str
    profile: str
    config: Config

    def __str__(self) -> str:
        return f"{self.experiment} seed {self.config.seed}"


def label(experiment: str) -> str:
    """An experiment's name as tables and figures show it."""
    name, bracket, changes = experiment.partition("[")
    return (
        f"{EXPERIMENTS[name].label} {bracket}{changes}".strip()
        if name in EXPERIMENTS
        else experiment
    )


def get_profile(name: str) -> Profile:
    if name not in PROFILES:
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

    `changes` are `Config` settings. Random and the teacher take only `dataset` from them.
    """
    chosen, jobs = get_profile(profile), []
    if "seed" in changes or "agent" in changes:
        raise VLNError("seed and agent are chosen by the seeds and the experiment, not as settings")
    for name in experiments:
        if not isinstance(name, str) or name not in EXPERIMENTS:
            raise VLNError(f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
        experiment = EXPERIMENTS[name]
        settings = getattr(chosen, experiment.setting) | experiment.settings
        if settings.get("encoder") in chosen.encoders:
            settings["encoder"] = chosen.encoders[settings["encoder"]]
        usual, config = (
            Config(**(chosen.tuning if s.get("tuning_share") else {}) | s)
            for s in (settings, settings | changes)
        )
        usual, config = (
            c.replace(updates=math.ceil(c.updates * experiment.budget)) for c in (usual, config)
        )
        if not usual.learns:
            usual, config = (Config(agent=c.agent, dataset=c.dataset) for c in (usual, config))
        changed = sorted(f"{k}={v}" for k, v in config if v != getattr(usual, k))
        own_seeds = chosen.seeds[:1] if name in ONE_SEED else chosen.seeds
        title = f"{name}[{','.join(changed)}]" if changed else name
        jobs += [Job(title, profile, config.replace(seed=seed)) for seed in seeds or own_seeds]
    return list(dict.fromkeys(jobs))
