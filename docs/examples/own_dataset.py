"""A data set of your own, whose routes are not shortest paths: `python own_dataset.py`."""

import json
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from vlnlib import plug, study

CELLS = list(product(range(7), repeat=2))  # one hall, with a viewpoint every 4 metres
WAYS = [(0, 1), (1, 0), (0, -1), (-1, 0)]  # north, east, south and west
TURNS = {"left": -1, "ahead": 0, "right": 1}


def viewpoint(x: int, y: int) -> dict[str, object]:
    return {
        "image_id": f"{x}-{y}",
        "pose": [1, 0, 0, 4 * x, 0, 1, 0, 4 * y, 0, 0, 1, 0, 0, 0, 0, 1],  # a 4 by 4 matrix
        "included": True,
        "unobstructed": [abs(x - a) + abs(y - b) == 1 for a, b in CELLS],
    }


def paths() -> list[dict[str, object]]:
    """Every walk of five moves that starts northwards, stays in the hall and is a detour."""
    found: list[dict[str, object]] = []
    for start, words in product(CELLS, product(TURNS, repeat=5)):
        route, facing = [start], 0
        for word in words:
            facing = (facing + TURNS[word]) % 4
            route.append((route[-1][0] + WAYS[facing][0], route[-1][1] + WAYS[facing][1]))
        shortest = abs(route[-1][0] - start[0]) + abs(route[-1][1] - start[1])
        if shortest < 5 and set(route) <= set(CELLS):
            ids, text = [f"{x}-{y}" for x, y in route], " ".join(words)
            found.append({"path_id": len(found), "path": ids, "heading": 0, "instructions": [text]})
    return found


def write_folder(folder: Path) -> Path:
    """R2R's format: a connectivity file for each building, and a file of paths for each split."""
    chosen = Random(0).sample(paths(), 700)
    files = {
        "hall_connectivity.json": [viewpoint(x, y) for x, y in CELLS],
        "train.json": chosen[:600],
        "val.json": chosen[600:650],
        "test.json": chosen[650:],
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


with TemporaryDirectory() as scratch:  # the folder is read at once, so it need not last
    # Five moves and the stop make six steps.
    plug.register_dataset("detours", write_folder(Path(scratch)), max_steps=6, teacher="route")

if __name__ == "__main__":
    print(f"The files are in {write_folder(Path('detours'))}/ for you to read.")
    plan = study.plan(["room-random", "press-lstm", "room-teacher"], dataset="detours", updates=60)
    plan += study.plan(["room-teacher"], dataset="detours", teacher="shortest")
    scores = study.summarise(study.get_runs(plan), "test")["mean"].unstack(sort=False)
    # Both teachers reach the goal. nDTW compares whole paths, and so sees who kept to the route.
    print(scores[["TL", "SR", "nDTW"]].round(1).to_string())
