"""Everything that decides a run's result."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vlnlib.datasets.catalogue import DATASETS
from vlnlib.datasets.types import Setting
from vlnlib.errors import VLNError
from vlnlib.models.language_model import MAX_TOKENS, STREET_TOKENS
from vlnlib.training.declarations import (
    AGENTS,
    HEADS,
    OBSERVATIONS,
    SPEAKERS,
    AgentKind,
    Declaration,
    Observations,
    Settings,
    SpeakerKind,
)

__all__ = ["Config"]

Size = Annotated[int, Field(ge=1, le=8192)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]

ALWAYS_READ = (
    *("head", "blind", "no_instruction", "text_hidden", "start_from", "epsilon", "updates"),
    *("batch_size", "optimiser", "learning_rate", "schedule", "weight_decay", "clip", "precision"),
    *("training_share", "generated"),
)
# These settings turn an idea on, and each needs something. A run that lacks it is refused, because
# its name would promise what it doesn't do.
SWITCHES = {
    "key_points": "a street agent that reads it",
    "branches": "ARC with the L2STOP head",
    "instructions": "PRESS or the follower",
    "tuning_share": "PRESS or the follower, with a pretrained encoder to tune",
    "teacher": "rooms; the street teacher always follows the route",
    "extra_paths": "rooms",
    "retold": "rooms",
    "mirror": "streets, and observations that can be mirrored",
}
# Stored runs of every agent have these settings, which only some agents declare. Where they are
# false they count as absent, so that those runs keep their keys.
FALSE_IN_STORED_RUNS = ("match_words", "exit_angles", "odometry")


class Config(BaseModel):
    """A run's settings. Profiles and experiments override these defaults.

    The agents, heads and observation sources that users declare may add settings of their own.
    """

    model_config = ConfigDict(frozen=True, extra="allow", strict=True, allow_inf_nan=False)

    dataset: str = "map2seq-small"
    agent: str = "arc"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    # The step limit; 0 for the usual one, which is 55 on streets and 8 in rooms.
    max_steps: Annotated[int, Field(ge=0, le=1000)] = 0
    # In rooms, the teacher takes the shortest way to the goal, or else follows the episode's route.
    teacher: Literal["shortest", "route"] = "shortest"

    # What the agent reads and sees
    encoder: str = "lstm"  # words learned from scratch, or a Hugging Face model's name or folder
    word_width: Size = 32  # of a learned embedding, or what is kept of a language model's vectors
    min_count: Size = 3  # a word that training shows less often is not learned
    whiten: bool = True  # if false, a language model's vectors are used whole and as they are
    observations: str = "places"
    view_width: Size = 48  # of an encoded view; PRESS takes ResNet features whole
    angle_repeats: Size = 8  # PRESS: copies of a view's four angle values
    # Rooms: how many of a path's instructions are given. PRESS hears three at once, in training
    # too. The follower follows each, and keeps its likeliest walk.
    instructions: Annotated[int, Field(ge=1, le=3)] = 1
    blind: bool = False  # a control: every view is empty
    no_instruction: bool = False  # a control: every instruction is one unknown word
    retold: bool = False  # rooms: it is tested on its speaker's instructions, not on people's

    # The model
    text_hidden: Size = 32  # of the instruction's LSTM, in each direction
    hidden: Size = 64  # of the decoder
    head: str = "one-branch"  # or "l2stop"
    # With ARC and the L2STOP head: which layers the direction and stop branches have in common
    branches: Literal["shared", "shared-encoder", "shared-decoder", "separate"] = "shared"
    key_points: bool = False  # streets: steer only at the start and at junctions
    stop_weight: Weight = 1.0  # λ
    direction_weight: Share = 0.6  # γ, with the L2STOP head
    stop_threshold: Share = 0.5  # with the L2STOP head

    # Training
    start_from: str = ""  # the folder of a run whose weights this one begins with
    training_share: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the training routes that it uses
    epsilon: Share = 1.0  # ε, the chance of the teacher's action: 1 teacher, 0 student forcing
    epsilon_schedule: Literal["constant", "falling"] = "constant"  # falling: from 1 down to ε
    extra_paths: str = ""  # rooms: more training data, a file in R2R's format
    # So many more episodes, which a speaker makes up. Their share of the updates falls from 1 to 0,
    # or they get the first half, or every other one, or every other one after the first third.
    generated: Annotated[int, Field(ge=0, le=10**6)] = 0
    generated_schedule: Literal["falling", "first", "alternating", "later"] = "falling"
    generated_style: str = "map2seq"  # the speaker. In rooms, a street one stands for "learned"
    updates: Annotated[int, Field(ge=1, le=10**8)] = 3000
    batch_size: Size = 32
    optimiser: Literal["adamw", "adam", "adamax", "muon"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0)] = 0.005
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    weight_decay: Weight = 0.0
    clip: Weight = 1.0  # the largest gradient norm; 0 for no limit
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    word_dropout: Share = 0.0  # the chance that a learned word is read as unknown
    vector_dropout: Share = 0.0  # its match for a language model: that a token's vector is blanked
    mirror: bool = False  # streets: also train with left and right swapped
    precision: Literal["float32", "bfloat16", "auto"] = "float32"

    # PRESS's two stages: the language model is frozen at first, and then fine-tuned
    tuning_share: Share = 0.0  # of the updates that make the second stage: 0 never, 1 all
    tuned_layers: Annotated[int, Field(ge=0)] = 0  # only so many top layers learn; 0 for all
    tuning_rate: Annotated[float, Field(gt=0)] = 5e-5  # the language model's learning rate
    tuning_batch_size: Annotated[int, Field(ge=0, le=8192)] = 0  # 0 keeps the first stage's

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            problems = (
                f"{e['loc'][0]} = {e['input']!r}: {e['msg'].lower()}" for e in error.errors()
            )
            raise VLNError("; ".join(problems)) from None
        self._check()

    @classmethod
    def stored(cls, settings: Settings) -> "Config":
        """A stored run's config. It is not checked, as its agent may not be declared right now."""
        return cls.model_construct(**settings)

    def replace(self, **changes: Any) -> "Config":
        return Config(**self.model_dump() | changes)

    def departures(self) -> Settings:
        """The settings that don't have their default. These tell one run from another."""
        settings = self.model_dump(exclude_defaults=True).items()
        return {k: x for k, x in settings if not (k in FALSE_IN_STORED_RUNS and x is False)}

    @property
    def setting(self) -> Setting:
        """Its task: "streets" or "rooms"."""
        return DATASETS[self.dataset].setting

    @property
    def splits(self) -> tuple[str, str]:
        """The split that learning curves watch, and the one that is reported."""
        return DATASETS[self.dataset].splits

    @property
    def kind(self) -> AgentKind:
        return AGENTS[self.setting][self.agent]

    @property
    def source(self) -> Observations:
        return OBSERVATIONS[self.setting][self.observations]

    @property
    def learns(self) -> bool:
        return self.kind.learns

    @property
    def speaker(self) -> SpeakerKind:
        if self.setting == "rooms" and self.generated_style in SPEAKERS["streets"]:
            return SPEAKERS["rooms"]["learned"]
        return SPEAKERS[self.setting][self.generated_style]

    @property
    def heard_at_once(self) -> int:
        return self.instructions if self.kind.hears == "together" else 1

    @property
    def max_tokens(self) -> int:
        """How much of an instruction a language model reads."""
        return STREET_TOKENS if self.setting == "streets" else MAX_TOKENS

    @property
    def frozen_updates(self) -> int:
        """How many updates make the first stage."""
        return self.updates - math.ceil(round(self.tuning_share * self.updates, 6))

    @property
    def declarations(self) -> dict[str, Declaration]:
        """The parts that this run is made of."""
        parts: dict[str, Declaration] = {"agent": self.kind}
        if self.learns:
            parts |= {"head": HEADS[self.head], "observations": self.source}
            if self.generated or (self.retold and self.setting == "rooms"):
                parts["speaker"] = self.speaker
        return parts

    @property
    def code(self) -> list[Callable[..., Any]]:
        """The functions that the shared code reaches only by looking up this run's names."""
        parts = self.declarations.values()
        functions = [builder.function for part in parts for builder in part.builders.values()]
        if DATASETS.is_built_in(self.dataset):
            functions.append(DATASETS[self.dataset].load)
        return functions

    @property
    def defaults(self) -> Settings:
        """The defaults of the settings that its parts declare."""
        return {k: x for part in self.declarations.values() for k, x in part.settings.items()}

    def reads(self) -> set[str]:
        """The settings that have any effect on this run."""
        rooms = self.setting == "rooms"
        read = {"dataset", "agent", "seed", "max_steps"}
        if rooms:
            read.add("teacher")
        if not self.learns:
            return read | set(self.kind.settings)
        read |= set(ALWAYS_READ)
        for name, part in self.declarations.items():
            if not (name == "observations" and self.blind):
                read |= set(part.settings)
        learned_words = self.encoder == "lstm" and not self.no_instruction
        pretrained_words = self.encoder != "lstm" and not self.no_instruction
        conditions = {
            "observations": not self.blind,
            "view_width": self.blind and not rooms,
            "encoder": not self.no_instruction,
            "min_count word_dropout": learned_words,
            "whiten vector_dropout": pretrained_words,
            "word_width": self.whiten or not pretrained_words,
            "epsilon_schedule": self.epsilon < 1,
            "instructions": self.kind.hears != "one",
            "extra_paths retold": rooms,
            "generated_schedule": self.generated > 0,
            "generated_style": "speaker" in self.declarations,
            "mirror": self.source.mirrors and not rooms,
            "tuning_share": self.kind.tunable and pretrained_words,
            "tuned_layers tuning_rate tuning_batch_size": self.tuning_share > 0,
        }
        for names, met in conditions.items():
            if met:
                read |= set(names.split())
        return read

    def _check(self) -> None:
        own = self.defaults
        for name, value in (self.model_extra or {}).items():
            if name in FALSE_IN_STORED_RUNS and value is False:
                continue
            if name not in own:
                raise VLNError(f"there is no setting {name!r} for the agent {self.agent!r}")
            whole_number = type(value) is int and type(own[name]) is float
            if type(value) is not type(own[name]) and not whole_number:
                raise VLNError(f"{name} = {value!r}: it must be of the same type as {own[name]!r}")
        if not self.learns:
            return
        if self.source.needs not in ("", *DATASETS[self.dataset].holds):
            raise VLNError(
                f"observations = {self.observations!r} is not possible on {self.dataset}"
            )
        for name in sorted(set(SWITCHES) - self.reads()):
            value = getattr(self, name)
            if value != Config.model_fields[name].default:
                raise VLNError(
                    f"{name} = {value!r} is not possible for the agent {self.agent!r} on "
                    f"{self.dataset}: it needs {SWITCHES[name]}"
                )
        if self.retold and not self.speaker.retell:
            raise VLNError(f"retold = True is not possible: {self.generated_style!r} can't retell")
        for part in self.declarations.values():
            if part.check:
                part.check(self)


def all_settings() -> Settings:
    """The name and default of every setting, those of users' declarations included."""
    registries: list[Any] = [*AGENTS.values(), *OBSERVATIONS.values(), *SPEAKERS.values(), HEADS]
    own = {k: v for table in registries for name in table for k, v in table[name].settings.items()}
    return own | {name: field.default for name, field in Config.model_fields.items()}
