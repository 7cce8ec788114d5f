"""A person's walk through an environment, with a sentence on what each action did."""

import numpy as np

from vlnlib import sight
from vlnlib.datasets import Episode
from vlnlib.envs import Env
from vlnlib.envs.streets import FORWARD, LEFT
from vlnlib.viz.first_person import street_directions

STRAIGHT = 45  # degrees: the most that a street may bend at a junction and still go straight on


class Person:
    """In rooms, a person moves exactly as an agent does."""

    def __init__(self, env: Env, episode: Episode) -> None:
        self.env, self.pose, self.steps = env, env.start_pose(episode), 0
        self.path, self.heading = [episode.route[0]], float(env.heading[self.pose])
        self.stopped, self.did = False, "You are at the start."

    @property
    def node(self) -> int:
        return self.path[-1]

    @property
    def ended(self) -> bool:
        return self.stopped or self.steps == self.env.max_steps

    @property
    def way_back(self) -> int | None:
        """The exit that leads to where they came from, if there is one."""
        exits = self.env.graph.neighbours[self.node].tolist()
        return exits.index(self.path[-2]) if self.path[1:] and self.path[-2] in exits else None

    def can(self, action: int) -> bool:
        return not self.ended

    def act(self, action: int) -> None:
        if self.can(action):
            self.stopped = action == self.env.stop
            if not self.stopped:
                self._move(action)

    def news(self) -> str:
        """What the last action did, and where the way back lies."""
        return self.did if self.way_back is None else f"Exit {self.way_back + 1} leads back."

    def _move(self, action: int) -> None:
        self.steps, self.pose = self.steps + 1, int(self.env.after[self.pose, action])
        self.path.append(int(self.env.node[self.pose]))
        self.heading, self.did = float(self.env.heading[self.pose]), "You walked on."


class Pedestrian(Person):
    """On streets a person has the agents' actions, but is never turned into a side street unasked.

    An agent that arrives at a junction is turned to the nearest exit, even at a right angle. A
    person who is told to turn there would turn once more, and so walk back. A person therefore
    faces straight on. If no street goes that way they must turn, and that turn costs no step.
    """

    def __init__(self, env: Env, episode: Episode) -> None:
        super().__init__(env, episode)
        self.exit: int | None = None  # the one that they face
        self._face(sight.nearest_exit(env.graph, self.node, self.heading))

    def can(self, action: int) -> bool:
        return not self.ended and (action != FORWARD or self.exit is not None)

    def news(self) -> str:
        sides = [sight.whereabouts(way - self.heading) for way in self._ways()]
        if (back := self.way_back) is None:
            return self.did
        others = "; ".join(side for k, side in enumerate(sides) if k != back)
        warning = ", so forward leads back" * (self.exit == back)
        news = f"{self.did} The street that you came from is {sides[back]}{warning}."
        return news + f" Other streets: {others}." * (len(sides) > 2)

    def _ways(self) -> np.ndarray:
        return street_directions(self.env.graph, self.node)

    def _face(self, exit_: int) -> None:
        self.exit, self.heading = exit_, float(self._ways()[exit_])

    def _move(self, action: int) -> None:
        graph, before = self.env.graph, self.heading
        self.steps += self.exit is not None
        if action != FORWARD:
            turns = (self._ways() - before) * (-1 if action == LEFT else 1) % 360
            self._face(int(np.where(np.arange(len(turns)) == self.exit, 360, turns).argmin()))
            self.did = f"You turned {sight.angle(self.heading - before)}."
        elif graph.degree[there := int(graph.neighbours[self.node, self.exit])] < 2:
            self.did = "That is a dead end, which an agent cannot enter either."
        else:
            self._arrive(there)

    def _arrive(self, node: int) -> None:
        self.path.append(node)
        ways, back = self._ways(), self.way_back
        straight = self.heading if back is None else (ways[back] + 180) % 360
        bends = [360 if k == back else abs(sight.turn(x - straight)) for k, x in enumerate(ways)]
        if len(ways) == 2 or min(bends) <= STRAIGHT:
            self._face(int(np.argmin(bends)))
            bend = f", and the street bent {sight.angle(self.heading - straight)}"
            self.did = f"You walked on{bend if min(bends) > STRAIGHT / 2 else ''}."
        else:
            self.exit, self.heading = None, float(straight)
            self.did = (
                "No street goes straight on, so turn left or right. "
                "(An agent is turned to the nearest street here, without being asked.)"
            )
