"""L2STOP's own setting, from files in the official formats to a recorded run."""

import json

import numpy as np
import pytest

from vlnlib.cli import main
from vlnlib.datasets.catalogue import files_of
from vlnlib.datasets.download import DataFile, data_files
from vlnlib.files import file_digest
from vlnlib.study import load_navigator, recorded_runs

BLOCK = {"-a": (0, 0), "_b": (1, 0), "c": (1, 1), "d": (0, 1)}  # clockwise: steps north and east
ARGUMENTS = ["--profile", "paper", "--jobs", "1", "-p", "updates", "2"]
ARGUMENTS += ["-p", "precision", "float32", "-p", "feature_heading", "centre"]


@pytest.fixture
def features(tmp_path, monkeypatch):
    """One city block as Touchdown would publish it, pinned in place of the real files."""
    names, random = list(BLOCK), np.random.default_rng(0)
    nodes = [f"{k},{40 * n},{40.73 + n / 1e4},{-73.99 + e / 1e4}" for k, (n, e) in BLOCK.items()]
    links = [
        f"{names[k]},{(90 * k + turn + 29) % 360},{names[(k + step) % 4]}"
        for k in range(4)
        for step, turn in ((1, 0), (-1, 90))
    ]
    episode = dict(route_id=7, city="nyc", start_heading=0.0, end_heading=119.0)
    episode |= dict(navigation_text="Go on and on and on.", route_panoids=names[:3])
    for name in files_of("touchdown"):
        lines = {"nodes.txt": nodes, "links.txt": links}.get(
            name.split("/")[-1], [json.dumps(episode)]
        )
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")
        monkeypatch.setitem(
            data_files(), name, DataFile(name, None, f"sha256:{file_digest(path)}", "")
        )
    (folder := tmp_path / "streets/features").mkdir()
    for name, shape in zip(names, [(100, 464, 128), *[(100, 464)] * 3], strict=True):
        np.save(folder / f"{name}.npy", random.random(shape, np.float32))
    monkeypatch.setenv("VLN_DATA", str(tmp_path))
    return folder


@pytest.mark.parametrize(
    ("experiment", "shapes"),
    [
        (
            "arc-l2stop",
            {
                "vision.convolutions.0.weight": (32, 1, 8, 8),
                "vision.linear.weight": (256, 64 * 6 * 6),
                "query.weight": (512, 256),
                "trajectory.weight_ih": (4 * 256, 512 + 256 + 16),
                "head.stop_indicator.weight": (2, 256 + 32),
            },
        ),
        (
            "ga",
            {
                "vision.convolutions.0.weight": (128, 1, 8, 8),
                "vision.linear.weight": (64, 64 * 11 * 11),
            },
        ),
    ],
)
def test_train_records_an_agent_of_the_papers_sizes(features, experiment, shapes):
    assert main(["train", experiment, *ARGUMENTS]) == 0
    (run,) = recorded_runs("paper")
    assert (run.config.optimiser, run.config.learning_rate) == ("adam", 2.5e-4)
    assert run.curve.loss[1] < run.curve.loss[0]
    assert run.trajectories("test")[0]["trajectory"][0] == "-a"
    weights = load_navigator(run).agent.state_dict()
    assert {name: weights[name].shape for name in shapes} == shapes


def test_missing_features_are_named_before_training_with_how_to_make_them(features, capsys):
    (features / "d.npy").unlink()
    assert main(["train", "rconcat", *ARGUMENTS]) == 1
    assert (
        "lacks 1 of 4 panoramas, such as d.npy. Make them from StreetLearn"
        in capsys.readouterr().err
    )
    features.rename(features.with_name("elsewhere"))
    assert main(["train", "rconcat", *ARGUMENTS]) == 1
    assert "features are missing. Make them from StreetLearn" in capsys.readouterr().err
