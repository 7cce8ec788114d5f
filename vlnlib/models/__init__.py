"""Plain `nn.Module`s that know tensors only.

Shapes: B episodes, T steps, L words, V views, K moves. STOP is action K, after the moves.
"""

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.encoders import (
    PADDING,
    UNKNOWN,
    BackwardEncoder,
    ImageEncoder,
    InstructionEncoder,
    Reading,
    Whitening,
    WordEmbedding,
)
from vlnlib.models.fast_arc import FastARC, fastest
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.models.hub import (
    RESNET_18,
    SMALL_BERT,
    SMALL_GPT,
    loading,
    model_settings,
    pretrained,
    revision,
)
from vlnlib.models.language_model import LanguageModel
from vlnlib.models.layers import LSTM, NEVER, Dropout, attend, remember_at_first
from vlnlib.models.press import PRESS, Follower
from vlnlib.models.streets import (
    ACTION_WIDTH,
    ARC,
    FORGET_BIAS,
    GA,
    RCONCAT,
    TIME_WIDTH,
    StreetAgent,
)
from vlnlib.models.twin_arc import TwinARC

__all__ = [
    "ACTION_WIDTH", "ARC", "FORGET_BIAS", "GA", "LSTM", "NEVER", "PADDING", "PRESS", "RCONCAT",
    "RESNET_18", "SMALL_BERT", "SMALL_GPT", "TIME_WIDTH", "UNKNOWN", "Agent", "BackwardEncoder",
    "Decision", "Dropout", "FastARC", "Follower", "Head", "ImageEncoder", "InstructionEncoder",
    "L2Stop", "LanguageModel", "OneBranch", "Reading", "StreetAgent", "TwinARC", "Whitening",
    "WordEmbedding", "attend", "fastest", "loading", "model_settings", "pretrained",
    "remember_at_first", "revision",
]  # fmt: skip
