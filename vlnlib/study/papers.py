"""Numbers as the papers print them. None is ours, and none comes from our data or observations."""

import pandas as pd

_STREET_METRICS = ["TC", "SPD", "SED", "CLS", "SDTW"]

# Xiang, Wang and Wang (2020), Table 1: Touchdown, with ResNet features of street panoramas.
L2STOP_TABLE_1 = pd.DataFrame.from_dict(
    {
        "Random": [0.15, 26.63, 0.05, 4.65, 0.06, 0.36, 26.94, 0.01, 4.44, 0.00],
        "ARC": [15.33, 18.61, 14.62, 48.56, 14.48, 14.13, 19.41, 13.62, 48.02, 13.50],
        "ARC + L2STOP": [19.48, 17.05, 19.02, 55.68, 18.97, 16.68, 18.84, 16.34, 53.50, 16.34],
    },
    orient="index",
).set_axis(pd.MultiIndex.from_product([["dev", "test"], _STREET_METRICS]), axis="columns")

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
