"""Numbers as the papers print them. None is ours, and none comes from our data or observations."""

from typing import Any

import pandas as pd

_STREET_METRICS = ["TC", "SPD", "SED", "CLS", "SDTW"]
_ROOM_METRICS, _VALIDATION = ["TL", "NE", "SR", "SPL"], ["val_seen", "val_unseen"]


def _table(splits: list[str], metrics: list[Any], rows: dict[str, list[Any]]) -> pd.DataFrame:
    columns = pd.MultiIndex.from_product([splits, metrics])
    return pd.DataFrame(list(rows.values()), list(rows), columns, dtype=object)


def _street_table(splits: list[str], rows: dict[str, list[float]]) -> pd.DataFrame:
    return _table(splits, _STREET_METRICS, rows).astype(float)


# Xiang, Wang and Wang (2020): Touchdown, with ResNet features of street panoramas.
L2STOP_TABLE_1 = _street_table(
    ["dev", "test"],
    {
        "Random": [0.15, 26.63, 0.05, 4.65, 0.06, 0.36, 26.94, 0.01, 4.44, 0.00],
        "GA": [9.85, 21.43, 9.50, 46.86, 9.44, 9.65, 21.46, 9.21, 47.34, 9.15],
        "GA + L2STOP": [12.58, 19.76, 12.18, 50.10, 12.18, 11.50, 19.48, 11.08, 50.53, 11.01],
        "RCONCAT": [11.14, 19.87, 10.77, 46.61, 10.76, 9.65, 21.65, 9.45, 44.34, 9.42],
        "RCONCAT + L2STOP": [13.01, 19.28, 12.69, 50.86, 12.66, 12.63, 19.45, 12.31, 50.66, 12.28],
        "ARC": [15.33, 18.61, 14.62, 48.56, 14.48, 14.13, 19.41, 13.62, 48.02, 13.50],
        "ARC + L2STOP": [19.48, 17.05, 19.02, 55.68, 18.97, 16.68, 18.84, 16.34, 53.50, 16.34],
    },
)
L2STOP_TABLE_2 = _street_table(
    ["dev"],
    {
        "ARC + L2STOP": [19.48, 17.05, 19.02, 55.68, 18.97],
        "one branch": [15.40, 18.33, 14.92, 52.00, 14.86],
        "no key points": [15.18, 18.17, 14.55, 51.67, 14.44],
        "no weighting": [12.65, 21.60, 12.22, 47.91, 12.20],
    },
)
L2STOP_TABLE_3 = pd.DataFrame(
    {("dev", "TC"): {"no oracle": 19.48, "oracle direction": 30.63, "oracle stop": 61.04}}
)
L2STOP_TABLE_4 = _street_table(
    ["dev", "test"],
    {
        "ARC + L2STOP": [19.48, 17.05, 19.02, 55.68, 18.97, 16.68, 18.84, 16.34, 53.50, 16.34],
        "shared encoder": [18.75, 18.19, 18.32, 52.42, 18.27, 15.55, 18.31, 15.21, 52.87, 15.19],
        "shared decoder": [14.43, 18.45, 14.05, 52.90, 14.00, 12.29, 17.87, 11.86, 54.86, 11.74],
        "separate": [13.71, 17.67, 13.35, 55.24, 13.32, 14.14, 17.40, 13.71, 54.56, 13.61],
    },
)

# Li et al. (2019): R2R, with ResNet features.
PRESS_TABLE_1 = pd.DataFrame(
    [[87.2, 77.4, 65.6, 50.8], [80.7, 68.9, 57.3, 44.4]], _VALIDATION, [1, 2, 3, 4]
).rename_axis(columns="n")
PRESS_TABLE_2 = _table(
    _VALIDATION,
    ["SR", "SPL"],
    {
        "Follower": [51, 46, 32, 25],
        "PRESS": [47, 43, 43, 38],
        "Follower, three instructions": [49, 44, 33, 26],
        "PRESS, three instructions": [56, 53, 56, 50],
    },
)
PRESS_TABLE_3 = _table(
    [*_VALIDATION, "test"],
    _ROOM_METRICS,
    {
        "Random": [9.58, 9.45, 16, None, 9.77, 9.23, 16, None, 9.93, 9.77, 13, 12],
        "Seq2seq": [11.33, 6.01, 39, None, 8.39, 7.81, 22, None, 8.13, 7.85, 20, 18],
        "RPA": [None, 5.56, 43, None, None, 7.65, 25, None, 9.15, 7.53, 25, 23],
        "Speaker-Follower": [None, 3.36, 66, None, None, 6.62, 35, None, 14.82, 6.62, 35, 28],
        "SMNA": [*[None] * 8, 18.04, 5.67, 48, 35],
        "RCM + SIL (train)": [10.65, 3.53, 67, None, 11.46, 6.09, 43, None, 11.97, 6.12, 43, 38],
        "Regretful": [None, 3.23, 69, 63, None, 5.32, 50, 41, 13.69, 5.69, 48, 40],
        "FAST": [*[None] * 4, 21.17, 4.97, 56, 43, 22.08, 5.14, 54, 41],
        "EnvDrop": [11.00, 3.99, 62, 59, 10.70, 5.22, 52, 48, 11.66, 5.23, 51, 47],
        "PRESS": [10.35, 3.09, 71, 67, 10.06, 4.31, 59, 55, 10.52, 4.53, 57, 53],
        "Human": [*[None] * 8, 11.85, 1.61, 86, 76],
    },
)
# Our summaries. The paper doesn't state its own row's protocol: that comes from its released code.
PRESS_TABLE_3_PROTOCOLS = {
    "Random": "sees and reads nothing",
    "Seq2seq": "ResNet, one instruction; low-level actions",
    "RPA": "ResNet, one instruction; looks ahead with a learned model",
    "Speaker-Follower": "ResNet, one instruction; speaker-made data",
    "SMNA": "ResNet, one instruction; a progress monitor",
    "RCM + SIL (train)": "ResNet, one instruction; reinforcement learning",
    "Regretful": "ResNet, one instruction; backtracks",
    "FAST": "ResNet, one instruction; searches and backtracks",
    "EnvDrop": "ResNet, one instruction; speaker-made data",
    "PRESS": "ResNet; seemingly three instructions, speaker-made data, checkpoint from val_unseen",
    "Human": "photographs, one instruction",
}
# GPT's val-unseen NE of 3.36 and 3.05 are as in our copy, though too low for those success rates.
PRESS_TABLE_4 = _table(
    _VALIDATION,
    _ROOM_METRICS,
    {
        "LSTM, teacher forcing": [10.50, 5.74, 44, 42, 9.86, 6.23, 42, 39],
        "LSTM, student forcing": [11.87, 3.97, 59, 53, 13.23, 6.17, 40, 31],
        "LSTM, stochastic sampling": [10.99, 3.46, 64, 59, 10.73, 4.89, 53, 48],
        "GPT, teacher forcing": [10.03, 4.05, 60, 58, 9.43, 3.36, 49, 46],
        "GPT, student forcing": [11.46, 2.53, 73, 67, 13.13, 5.13, 49, 41],
        "GPT, stochastic sampling": [10.60, 2.99, 71, 68, 10.79, 3.05, 56, 51],
        "BERT, teacher forcing": [10.57, 4.06, 59, 56, 9.61, 5.13, 51, 47],
        "BERT, student forcing": [12.39, 2.71, 73, 64, 13.12, 5.06, 51, 42],
        "BERT, stochastic sampling": [10.35, 3.09, 71, 67, 10.06, 4.31, 59, 55],
    },
)

# Which of our experiments reruns each row of the tables above.
EXPERIMENT_OF_ROW = {
    "GA": "ga",
    "GA + L2STOP": "ga-l2stop",
    "RCONCAT": "rconcat",
    "RCONCAT + L2STOP": "rconcat-l2stop",
    "ARC": "arc",
    "ARC + L2STOP": "arc-l2stop",
    "one branch": "l2stop-one-branch",
    "no key points": "l2stop-no-key-points",
    "no weighting": "l2stop-no-weighting",
    "shared encoder": "l2stop-shared-encoder",
    "shared decoder": "l2stop-shared-decoder",
    "separate": "l2stop-separate",
    "Follower": "follower",
    "Follower, three instructions": "follower-three",
    "PRESS": "press-bert",
    "PRESS, three instructions": "press-three",
    "LSTM, teacher forcing": "press-lstm-tf",
    "LSTM, student forcing": "press-lstm-sf",
    "LSTM, stochastic sampling": "press-lstm",
    "GPT, teacher forcing": "press-gpt-tf",
    "GPT, student forcing": "press-gpt-sf",
    "GPT, stochastic sampling": "press-gpt",
    "BERT, teacher forcing": "press-bert-tf",
    "BERT, student forcing": "press-bert-sf",
    "BERT, stochastic sampling": "press-bert",
}

# From VELMA's paper (arXiv 2307.06082), and PRESS's Tables 2 and 3.
OTHER_SYSTEMS = pd.DataFrame(
    [
        ("ORAR", "map2seq unseen test", "TC", 30.3, "panoramas; 5,737 training routes"),
        (
            "VELMA-RBL",
            "map2seq unseen test",
            "TC",
            47.5,
            "the same; 7 billion weights; easier moves",
        ),
        ("PRESS", "R2R val_unseen", "SPL", 38, "ResNet features; one instruction"),
        ("EnvDrop", "R2R val_unseen", "SPL", 48, "the same, and speaker-made data"),
    ],
    columns=["system", "split", "score", "published", "given"],
).set_index("system")
