"""Everything that decides a run's result."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from vlnlib.datasets.catalogue import GENERATED, REAL
from vlnlib.datasets.types import Setting
from vlnlib.errors import VLNError
from vlnlib.models.language_model import MAX_TOKENS, STREET_TOKENS

__all__ = ["Config"]

Size = Annotated[int, Field(ge=1, le=8192)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


class Config(BaseModel):
    """A run's settings. Profiles and experiments override these defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    dataset: str = "map2seq-small"
    agent: Literal["random", "teacher", "ga", "rconcat", "arc", "follower", "press", "scout"] = (
        "arc"
    )
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0

    # What the agent reads and sees
    encoder: str = "lstm"  # words learned from scratch, or a Hugging Face model's name or folder
    word_width: Size = 32  # of a learned embedding, or what is kept of a language model's vectors
    min_count: Size = 3  # a word that training shows less often is not learned
    whiten: bool = True  # if false, a language model's vectors are used whole and as they are
    observations: Literal["places", "captions", "panoramas", "resnet"] = "places"
    view_width: Size = 48  # of an encoded view; PRESS takes ResNet features whole
    angle_repeats: Size = 8  # PRESS: copies of a view's four angle values
    # Rooms: how many of a path's instructions are given. PRESS hears three at once, in training
    # too. The follower follows each, and keeps its likeliest walk.
    instructions: Annotated[int, Field(ge=1, le=3)] = 1
    blind: bool = False  # a control: every view is empty
    no_instruction: bool = False  # a control: every instruction is one unknown word

    # The model
    text_hidden: Size = 32  # of the instruction's LSTM, in each direction
    hidden: Size = 64  # of the decoder
    head: Literal["one-branch", "l2stop"] = "one-branch"
    # With ARC and the L2STOP head: which layers the direction and stop branches have in common
    branches: Literal["shared", "shared-encoder", "shared-decoder", "separate"] = "shared"
    key_points: bool = False  # streets: steer only at the start and at junctions
    stop_weight: Weight = 1.0  # λ
    direction_weight: Share = 0.6  # γ, with the L2STOP head
    stop_threshold: Share = 0.5  # with the L2STOP head

    # Scout's ideas
    match_words: bool = False  # it is told which words of the instruction are in view, and where
    exit_angles: bool = False  # streets: it scores exits by their angle to the street it came along
    odometry: bool = False  # rooms: it adds up its steps, and so knows where it has been

    # Training
    epsilon: Share = 1.0  # ε, the chance of the teacher's action: 1 teacher, 0 student forcing
    epsilon_schedule: Literal["constant", "falling"] = "constant"  # falling: from 1 down to ε
    extra_paths: str = ""  # rooms: more training data, a file in R2R's format
    generated: Annotated[int, Field(ge=0, le=10**6)] = 0  # streets: so many made-up episodes
    updates: Annotated[int, Field(ge=1, le=10**8)] = 3000
    batch_size: Size = 32
    optimiser: Literal["adamw", "adam", "adamax", "muon"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0)] = 0.005
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    weight_decay: Weight = 0.0
    clip: Weight = 1.0  # the largest gradient norm; 0 for no limit
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    word_dropout: Share = 0.0  # the chance that a learned word is read as unknown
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
                f"there is no setting {e['loc'][0]!r}"
                if e["type"] == "extra_forbidden"
                else f"{e['loc'][0]} = {e['input']!r}: {e['msg'].lower()}"
                for e in error.errors()
            )
            raise VLNError("; ".join(problems)) from None

    def replace(self, **changes: Any) -> "Config":
        return Config(**self.model_dump() | changes)

    @property
    def setting(self) -> Setting:
        return "rooms" if self.dataset in ("r2r", "houses") else "streets"

    @property
    def learns(self) -> bool:
        return self.agent not in ("random", "teacher")

    @property
    def heard_at_once(self) -> int:
        return self.instructions if self.agent == "press" else 1

    @property
    def max_tokens(self) -> int:
        """How much of an instruction a language model reads."""
        return STREET_TOKENS if self.setting == "streets" else MAX_TOKENS

    @property
    def frozen_updates(self) -> int:
        """How many updates make the first stage."""
        return self.updates - math.ceil(round(self.tuning_share * self.updates, 6))

    @property
    def splits(self) -> tuple[str, str]:
        """The split that learning curves watch, and the one that is reported."""
        return ("dev", "test") if self.setting == "streets" else ("val_seen", "val_unseen")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.dataset not in (*GENERATED, *REAL):
            raise VLNError(f"dataset = {self.dataset!r}: choose from {[*GENERATED, *REAL]}")
        streets = self.setting == "streets"
        views = (
            "places" if streets else "captions",
            "panoramas" if self.dataset in GENERATED else "resnet",
        )
        refusals = {
            "agent": self.agent != "scout" and (self.agent in ("follower", "press")) == streets,
            "observations": self.observations not in views,
            "key_points": self.key_points and not streets,
            "instructions": self.instructions > 1 and streets,
            "extra_paths": self.extra_paths and streets,
            "tuning_share": self.tuning_share and streets,
            "mirror": self.mirror and (not streets or self.observations == "resnet"),
            "exit_angles": self.exit_angles and not streets,
            "generated": self.generated and not streets,
            "odometry": self.odometry and streets,
        }
        for name, refused in refusals.items():
            if refused and self.learns:
                raise VLNError(
                    f"{name} = {getattr(self, name)!r} is not possible on {self.dataset}"
                )
        if self.branches != "shared" and (self.agent, self.head) != ("arc", "l2stop"):
            raise VLNError(f"branches = {self.branches!r} needs ARC with the L2STOP head")
        for name in ("match_words", "exit_angles", "odometry"):
            if getattr(self, name) and self.learns and self.agent != "scout":
                raise VLNError(f"{name} = True needs the agent Scout")
        if self.agent == "scout" and (self.tuning_share or self.instructions > 1):
            raise VLNError("Scout takes neither a tuning_share nor several instructions")
        if self.match_words and (self.encoder != "lstm" or self.blind or self.no_instruction):
            raise VLNError("match_words = True needs the lstm encoder, views and an instruction")
        if self.tuning_share and (self.encoder == "lstm" or self.no_instruction):
            raise VLNError(f"tuning_share = {self.tuning_share} needs a pretrained encoder to tune")
        return self
