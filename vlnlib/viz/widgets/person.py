"""How a person gets about: where each action leads, and a sentence on what it did."""

from typing import NamedTuple

from vlnlib import sight
from vlnlib.datasets import Episode, Graph, street_directions, turn
from vlnlib.envs import RoomEnv, StreetEnv

STRAIGHT = 45  # degrees: the most that a street may bend at a junction and still go straight on
NOTICED = 20  # degrees: a lesser bend is not worth a word


class Stance(NamedTuple):
    """All that decides what a person sees and can do. It holds nothing of the route."""

    node: int
    heading: int
    came_from: int | None = None  # a node
    facing: int | None = None  # on streets, the exit that forward takes


class Move(NamedTuple):
    name: str
    side: int  # a place in `sight.SIDES`
    to: Stance
    said: str
    turn: float = 0  # degrees to the right, for a turn on the spot
    steps: int = 1  # how many of the episode's steps it uses up


def way_back(graph: Graph, node: int, came_from: int | None) -> int | None:
    """The exit that leads to where they came from, if there is one."""
    exits = graph.neighbours[node].tolist()
    return exits.index(came_from) if came_from in exits else None


class Visitor:
    """In rooms, a person moves exactly as an agent does."""

    max_steps = RoomEnv.max_steps

    def __init__(self, graph: Graph) -> None:
        self.graph, self.env = graph, RoomEnv(graph)

    def start(self, episode: Episode) -> Stance:
        return self._stance(self.env.start_pose(episode), None)

    def moves(self, at: Stance) -> list[Move]:
        pose = self.env.start_pose(Episode("", "", "", (at.node,), at.heading))
        moves = []
        for k, side in enumerate(sight.exit_sides(self.graph, at.node, at.heading)):
            to = self._stance(int(self.env.after[pose, k]), at.node)
            moves.append(Move(f"exit {k + 1} ({sight.SIDES[side]})", side, to, "You walked on."))
        return moves

    def bearings(self, at: Stance) -> str:
        """Where the way back lies."""
        back = way_back(self.graph, at.node, at.came_from)
        return "" if back is None else f"Exit {back + 1} leads back."

    def _stance(self, pose: int, came_from: int | None) -> Stance:
        return Stance(int(self.env.node[pose]), int(self.env.heading[pose]), came_from)


class Pedestrian:
    """On streets a person has the agents' actions, but is never turned into a side street unasked.

    An agent that arrives at a junction is turned to the nearest exit, even at a right angle. A
    person who is told to turn there would turn once more, and so walk back. A person therefore
    faces straight on. If no street goes that way they must turn, and that turn costs no step.
    """

    max_steps = StreetEnv.max_steps

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def start(self, episode: Episode) -> Stance:
        node = episode.route[0]
        facing = sight.nearest_exit(self.graph, node, episode.heading)
        if not self.graph.degree[node]:
            return Stance(node, round(episode.heading))
        return Stance(node, self._ways(node)[facing], None, facing)

    def moves(self, at: Stance) -> list[Move]:
        if not self.graph.degree[at.node]:
            return []
        turns = [self._turn(at, "left"), self._turn(at, "right")]
        return turns if at.facing is None else [self._forward(at), *turns]

    def bearings(self, at: Stance) -> str:
        """Where the way back lies, and at a junction the other streets."""
        back = way_back(self.graph, at.node, at.came_from)
        if back is None:
            return ""
        sides = [sight.whereabouts(way - at.heading) for way in self._ways(at.node)]
        said = f"The street that you came from is {sides.pop(back)}"
        said += ", so forward leads back." if at.facing == back else "."
        return f"{said} Other streets: {'; '.join(sides)}." if len(sides) > 1 else said

    def _ways(self, node: int) -> list[int]:
        return [round(way) % 360 for way in street_directions(self.graph, node)]

    def _turn(self, at: Stance, name: str) -> Move:
        """To the next street on that side, however far round it is."""
        ways, sign = self._ways(at.node), 1 if name == "right" else -1
        angles = [sign * (way - at.heading) % 360 for way in ways]
        if at.facing is not None:
            # Two exits may lead the same way. Then right takes them in order, and left in reverse.
            for k, angle in enumerate(angles):
                if angle == 0 and sign * (k - at.facing) <= 0:
                    angles[k] = 360
        angle = min(angles)
        facing = min((k for k, x in enumerate(angles) if x == angle), key=lambda k: sign * k)
        to = at._replace(heading=ways[facing], facing=facing)
        said = "You turned round." if abs(angle - 180) < 10 else f"You turned {angle}° {name}."
        steps = 0 if at.facing is None else 1
        return Move(name, sight.SIDES.index(name), to, said, sign * angle, steps)

    def _forward(self, at: Stance) -> Move:
        node = int(self.graph.neighbours[at.node, at.facing])
        if self.graph.bars_dead_ends and self.graph.degree[node] < 2:
            return Move("forward", 0, at, "That is a dead end, which an agent cannot enter either.")
        ways, back = self._ways(node), way_back(self.graph, node, at.node)
        bends = {k: abs(turn(way - at.heading)) for k, way in enumerate(ways) if k != back}
        if len(bends) != 1 and min(bends.values(), default=180) > STRAIGHT:
            said = "No street goes straight on, so turn left or right."
            return Move("forward", 0, Stance(node, at.heading, at.node), said)
        facing = min(bends, key=lambda k: bends[k])
        said = "You walked on."
        if bends[facing] > NOTICED:
            said = f"You walked on, and the street bent {sight.angle(ways[facing] - at.heading)}."
        return Move("forward", 0, Stance(node, ways[facing], at.node, facing), said)
