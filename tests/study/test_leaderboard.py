import json
import math

import numpy as np
import pytest

from tests.helpers import flags, tiny
from vlnlib.cli import main
from vlnlib.datasets import load_dataset
from vlnlib.study import get_runs, load_navigator


def test_an_export_earns_the_recorded_scores_and_other_splits_are_walked(tmp_path, houses, capsys):
    def export(name, split):
        return main(["export", "press-lstm", str(tmp_path / name), "--split", split, *flags()])

    assert export("early.json", "val_unseen") == 1
    assert "has no quick run yet" in capsys.readouterr().err
    (run,) = get_runs(tiny("press-lstm"))
    assert export("val.json", "val_unseen") == export("train.json", "train") == 0
    assert export("val.json", "train") == 1
    assert "val.json exists already" in capsys.readouterr().err
    main(
        [
            "score",
            "--dataset",
            "houses",
            "--split",
            "val_unseen",
            "--json",
            str(tmp_path / "val.json"),
        ]
    )
    scores = json.loads(capsys.readouterr().out)
    assert scores == pytest.approx({name: run.rows()[1][name] for name in scores}, abs=1e-3)
    walked = json.loads((tmp_path / "train.json").read_text())[:20]
    nodes = [[houses.graph.index[step[0]] for step in entry["trajectory"]] for entry in walked]
    assert nodes == load_navigator(run).paths(houses.episodes("train")[:20])


@pytest.mark.real_data
def test_r2r_test_is_exported_whole_with_headings_in_radians(tmp_path):
    assert main(["export", "room-random", str(tmp_path / "test.json"), "--profile", "study"]) == 0
    entries, r2r = json.loads((tmp_path / "test.json").read_text()), load_dataset("r2r")
    assert len({entry["instr_id"] for entry in entries}) == 4173
    for entry in (entry for entry in entries[:50] if len(entry["trajectory"]) > 1):
        (here, _, _), (there, heading, elevation) = entry["trajectory"][:2]
        east, north, _ = np.subtract(
            *r2r.graph.position[[r2r.graph.index[k] for k in (there, here)]]
        )
        assert math.cos(math.atan2(east, north) - heading) > math.cos(math.radians(15.1))
        assert elevation == 0
