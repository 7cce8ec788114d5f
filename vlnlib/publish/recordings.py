"""The game and the player for the book: every answer that a dozen episodes can call for.

They take trained agents, and a minute or two of drawing, so they come with the project.
`python -m vlnlib.publish.recordings` renews them.
"""

import base64
import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vlnlib.datasets import NO_EXIT, Dataset, Episode, Graph
from vlnlib.files import write_atomically
from vlnlib.publish.playable import ARCHIVE, INDEX
from vlnlib.study import get_runs, plan
from vlnlib.viz import BeTheAgent, EpisodePlayer, maps
from vlnlib.viz.widgets.panel import Json, question
from vlnlib.viz.widgets.person import Stance

FOLDER = "_static/widgets"  # where the book keeps the archive's files
STREETS, ROOMS = ["arc", "arc-l2stop"], ["press-lstm", "press-bert"]  # notebook 8's toys
EPISODES = 12
ASTRAY = 4  # moves that one can go from any route


def renew() -> None:
    """Record notebook 8's games and its player."""
    streets, rooms = (get_runs(plan(names, "quick", [0])) for names in (STREETS, ROOMS))
    scripts, files = {}, {}
    for widget in (BeTheAgent(streets), BeTheAgent(rooms), EpisodePlayer(streets)):
        name, recording = widget.recording(), record(widget)
        for asked, answer in recording["answers"].items():
            if asked.startswith('["picture"'):  # as a file, it is loaded only when it is needed
                file = f"{FOLDER}/{widget.dataset.name}-{json.loads(asked)[1]}.webp"
                files[file] = base64.b64decode(answer["address"].partition(",")[2])
                answer["address"] = file
        scripts[name] = f"{FOLDER}/{recording['opening']['kind']}-{widget.dataset.name}.js"
        # A page that is opened from a disk may load a script, but may not fetch a JSON file.
        content = json.dumps(recording, separators=(",", ":"))
        script = f"(globalThis.recordings ??= {{}})[{json.dumps(name)}] = {content};\n"
        files[scripts[name]] = script.encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in (files | {INDEX: json.dumps(scripts).encode()}).items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # with no date
    write_atomically(ARCHIVE, packed.getvalue())


def record(widget: EpisodePlayer) -> Json:
    """The opening and the answers of a player or a game, which keeps only a few episodes."""
    episodes = neighbours(widget.dataset, list(widget.episodes.values()), EPISODES)
    widget.episodes = {episode.id: episode for episode in episodes}
    answers: Json = {}

    def ask(name: str, *arguments: Any) -> Any:
        asked = question(name, *arguments)
        if asked not in answers:
            answers[asked] = widget.answer(asked)
        return answers[asked]

    nodes = set()
    for episode in episodes:
        for t in range(ask("frame", [episode.id], 0)["last"] + 1):
            nodes |= {column["view"]["node"] for column in ask("frame", [episode.id], t)["columns"]}
    if isinstance(widget, BeTheAgent):
        paths = {x.id: list(likely_paths(widget.dataset.graph, x.route)) for x in episodes}
        nodes |= {path[-1] for own in paths.values() for path in own}
        stances = [Stance(*ask("start", name)["to"]) for name in paths]
        for stance in stances:  # the list grows as it is read
            onward = (move["to"] for move in ask("stance", stance)["moves"])
            stances += [to for to in onward if to.node in nodes and to not in stances]
        for episode in episodes:
            ask("rivals", episode.id)
            ask("maps", episode.id, [])
            for path in paths[episode.id]:
                ask("score", episode.id, path, False)
            within = maps.surroundings(widget.dataset, episode)
            for node in sorted(node for node in nodes if within[node]):
                ask("score_at", episode.id, node)
    for node in sorted(nodes):
        ask("picture", node)
    configs = [run.config.departures() for run in widget.runs]  # to tell when it is out of date
    return {"opening": widget.opening(), "answers": answers, "configs": configs}


def neighbours(dataset: Dataset, episodes: Sequence[Episode], count: int) -> list[Episode]:
    """Episodes with different routes that lie close together, so that they share their pictures.

    They are those nearest to the first route, whatever the agents do. The shortest come first.
    """
    xy, near = dataset.graph.position[:, :2], maps.surroundings(dataset, episodes[0])
    middle = xy[list(episodes[0].route)].mean(0)

    def distance(episode: Episode) -> tuple[bool, float]:
        return not near[episode.route[0]], np.hypot(*(xy[list(episode.route)] - middle).T).max()

    routes = {episode.route: episode for episode in reversed(episodes)}
    return sorted(sorted(routes.values(), key=distance)[:count], key=lambda x: len(x.route))


def likely_paths(graph: Graph, route: Sequence[int]) -> Iterator[list[int]]:
    """Each path that follows the route for a while, and then goes on a little, never back."""
    paths = [[route[0]]]
    for path in paths:  # the list grows as it is read
        yield path
        shared = sum(a == b for a, b in zip(path, route, strict=False))
        if len(path) - shared < ASTRAY:
            exits = graph.neighbours[path[-1]].tolist()
            paths += [[*path, node] for node in exits if node != NO_EXIT and node not in path]


if __name__ == "__main__":
    renew()
