"""Numbers as the papers print them. None is ours, and none comes from our data or observations."""

import pandas as pd

_STREET_METRICS = ["TC", "SPD", "SED", "CLS", "SDTW"]


def _street_table(splits: list[str], rows: dict[str, list[float]]) -> pd.DataFrame:
    columns = pd.MultiIndex.from_product([splits, _STREET_METRICS])
    return pd.DataFrame(list(rows.values()), list(rows), columns)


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

# Li et al. (2019), Tables 2 to 4: R2R val-unseen, with ResNet features. The paper does not state
# Table 4's protocol; its code suggests three instructions at once, and speaker-made training data.
PRESS_VAL_UNSEEN = pd.DataFrame(
    [
        ("Random", "Table 3", 9.77, 9.23, 16, None),
        ("PRESS", "Table 2: one instruction", None, None, 43, 38),
        ("BERT, teacher forcing", "Table 4: three instructions, extra data", 9.61, 5.13, 51, 47),
        ("BERT, student forcing", "Table 4: three instructions, extra data", 13.12, 5.06, 51, 42),
        (
            "BERT, stochastic sampling",
            "Table 4: three instructions, extra data",
            10.06,
            4.31,
            59,
            55,
        ),
    ],
    columns=["method", "protocol", "TL", "NE", "SR", "SPL"],
).set_index("method")
