"""Another code base's system against PRESS, from its trajectory files alone.

`python outside_system.py` makes up a small system in the generated houses, and trains a tiny PRESS.
`python outside_system.py A.json B.json` takes your files for R2R's val_unseen, one for each seed,
and compares them with the recorded PRESS. That needs the real data, and no training.
"""

import json
import sys
from pathlib import Path
from random import Random

from vlnlib import datasets, study, viz

SPLIT = "val_unseen"
TURNS = {"straight": 0, "ahead": 0, "right": 90, "around": 180, "behind": 180, "left": 270}


def walk(graph: datasets.Graph, episode: datasets.Episode, random: Random) -> list[str]:
    """The made-up system takes a step for each clause: the turn that it names, or else any."""
    path, heading = [episode.route[0]], episode.heading
    for clause in episode.instruction.split(","):
        exits = graph.headings[path[-1], : graph.degree[path[-1]]]
        turns = [turn for word, turn in TURNS.items() if word in clause.strip(".").split()]
        wanted = heading + turns[0] if turns else random.choice(exits)
        best = abs((exits - wanted + 180) % 360 - 180).argmin()
        heading = exits[best]
        path.append(graph.neighbours[path[-1], best])
    return [graph.ids[node] for node in path]


def write_trajectories(seed: int) -> Path:
    """All that the study needs of a system: for each episode, the ids of the nodes it visited."""
    houses, random = datasets.load_dataset("houses"), Random(seed)
    walks = [
        {"instr_id": episode.id, "trajectory": walk(houses.graph, episode, random)}
        for episode in houses.episodes(SPLIT)
    ]
    file = Path(f"keywords-seed{seed}.json")
    file.write_text(json.dumps(walks))
    return file


if __name__ == "__main__":
    if files := [Path(name) for name in sys.argv[1:]]:
        dataset, plan = "r2r", study.plan(["press-bert"], "study")
    else:
        files = [write_trajectories(seed) for seed in (0, 1, 2)]
        dataset, plan = "houses", study.plan(["press-lstm"], "quick", updates=40)
    outside = study.import_runs("outside", files, dataset, SPLIT)
    runs = outside + study.get_runs(plan)

    print(viz.describe(runs, SPLIT))
    print(study.summarise(runs, SPLIT).xs("SPL", level="metric").round(1).to_string())
    difference = study.compare(runs, "outside", plan[0].name, SPLIT, "SPL").difference
    print(f"Outside minus PRESS, SPL [95% interval]: {difference}")
    print(study.break_down(outside, SPLIT, "outcome").round(1))

    viz.save(viz.plot_breakdown(runs, SPLIT, "route length"), "breakdown.png")
    viz.save(viz.plot_episode(runs, outside[0].episodes(SPLIT).index[0]), "episode.png")
    print("The pictures are in breakdown.png and episode.png.")
