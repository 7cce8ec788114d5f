"""The `features` command on generated pictures: the backbone's share of time, and memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import h5py  # noqa: F401 (imported once, and so before the clock starts)
import numpy as np
from PIL import Image

from benchmarks.speed import Rows
from vlnlib.datasets.types import Photograph
from vlnlib.errors import VLNError
from vlnlib.vision import Backbone, extraction
from vlnlib.vision.extraction import Recipe

RESNET_18 = "microsoft/resnet-18"
SIZES = {"360° camera": (2048, 4096), "skybox": (1024, 1024), "street": (1500, 3000)}
CASES = [
    (RESNET_18, "360° camera"),
    (RESNET_18, "skybox"),
    (RESNET_18, "street"),
    ("microsoft/resnet-50", "skybox"),
    ("google/vit-base-patch16-224", "skybox"),
    ("facebook/dinov2-small", "skybox"),
]
# Linux's count of the peak. That of `getrusage` would start from this process's own size.
PEAK = """
import pathlib, sys, vlnlib.cli
assert vlnlib.cli.main(sys.argv[1:]) == 0
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def pictures(profile: str) -> Iterator[Rows]:
    cases = CASES if profile == "study" else CASES[:3]
    yield [share(*case, precision) for case in cases for precision in ("float32", "bfloat16")]
    yield [memory(count) for count in (30, 300)]


def jpeg(path: Path, size: tuple[int, int], seed: int) -> Path:
    """Blotches with grain, at about 2.5 bits a pixel, so that it decodes like a photograph."""
    coarse = np.random.default_rng(seed).integers(256, size=(size[0] // 6, size[1] // 6, 3))
    Image.fromarray(coarse.astype(np.uint8)).resize(size[::-1]).save(path, quality=80)
    return path


def share(name: str, kind: str, precision: str) -> dict[str, Any]:
    """CPU time from the pictures on disk to the finished file, once the model is loaded."""
    recipe, backbone = (
        Recipe(name, kind == "street", 0, precision),
        Backbone(name, "cpu", precision),
    )
    count, inside = 4 if recipe.street_maps else 1, [0.0]
    network = "_second_stage" if recipe.street_maps else "_vectors"
    real = getattr(backbone, network)

    def timed(pixels: Any) -> Any:  # this thread's time alone, as another decodes meanwhile
        start, output = time.thread_time(), real(pixels)
        inside[0] += time.thread_time() - start
        return output

    with tempfile.TemporaryDirectory() as folder:
        faces, rotation = (6, np.eye(3)) if kind == "skybox" else (1, None)
        files = [jpeg(Path(folder, f"{k}.jpg"), SIZES[kind], k) for k in range(count * faces)]
        photographs = {
            str(k): Photograph(tuple(files[k::count]), 0.0, rotation) for k in range(count)
        }
        with (
            patch.object(extraction, "Backbone", lambda *_: backbone),
            patch.object(backbone, network, timed),
            patch.dict(os.environ, VLN_QUIET="1"),
        ):
            start = time.process_time()
            extraction.extract(photographs, Path(folder, "out.hdf5"), recipe)
            seconds = time.process_time() - start
    row = {"backbone": name, "pictures": kind, "precision": precision}
    return row | {"seconds a panorama": seconds / count, "% in backbone": 100 * inside[0] / seconds}


def memory(count: int) -> dict[str, Any]:
    """The peak of a whole command. Its views are small, so that many panoramas are affordable."""
    with tempfile.TemporaryDirectory() as folder:
        for k in range(count):
            jpeg(Path(folder, f"{k}.jpg"), (512, 1024), k)
        options = ["--backbone", RESNET_18, "--view-height", "32", "--device", "cpu"]
        files = ["--panoramas", folder, "--out", f"{folder}/out.hdf5"]
        process = subprocess.run(
            [sys.executable, "-c", PEAK, "features", *options, *files],
            env=os.environ | {"VLN_QUIET": "1", "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
    if process.returncode:
        raise VLNError("the features command failed")
    return {"panoramas": count, "peak MB": int(process.stdout.split()[-1]) / 1024}
