"""Both tasks as Gymnasium environments. Importing this module registers them.

env = gymnasium.make("vlnlib/Rooms-v0", dataset="r2r", split="val_unseen")
"""

import string
from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from vlnlib.analysis.learning import SUCCESS
from vlnlib.datasets import DATASETS, Setting, has_goals, load_dataset
from vlnlib.envs import State
from vlnlib.errors import VLNError
from vlnlib.metrics import score
from vlnlib.sight import in_words
from vlnlib.study import plan
from vlnlib.training import Vocabulary, build_env

__all__ = ["Navigation"]

Observation = dict[str, Any]
LONGEST_VIEW = 100_000  # characters; real ones have a few thousand


class Navigation(gymnasium.Env[Observation, int]):
    """One episode at a time. The last action is STOP, and the reward is 1 for a success.

    `observations` is "text", or names what an agent of the study would see. `settings` are any
    others that shape the environment, such as `max_steps`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # type: ignore[misc]
    state: State
    path: list[int]
    over: bool

    def __init__(
        self,
        setting: Setting,
        dataset: str,
        split: str,
        observations: str = "",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.world = load_dataset(dataset)
        if self.world.setting != setting:
            raise VLNError(
                f"{dataset} has {self.world.setting}, and this environment is for {setting}"
            )
        self.episodes = {episode.id: episode for episode in self.world.episodes(split)}
        self.render_mode = render_mode
        self.as_text = observations == "text"
        if self.as_text:
            settings["observations"] = "exits"
        elif observations:
            settings["observations"] = observations
        elif "captions" in DATASETS[dataset].holds:
            settings["observations"] = "caption-words"  # which needs no language model
        experiment = "arc" if setting == "streets" else "press-lstm"
        (job,) = plan([experiment], "study", [0], dataset=dataset, **settings)
        episodes = list(self.episodes.values())
        self.env = build_env(job.config, self.world, episodes, torch.device("cpu"), {})
        self.scored = has_goals(episodes)
        self.action_space = spaces.Discrete(self.env.stop + 1)  # type: ignore[assignment]
        self._begin(episodes[0].id)
        if self.as_text:
            self.observation_space = self._text_space()
        else:
            known = self.world.episodes("train" if "train" in self.world.splits else split)
            self.vocabulary = Vocabulary.fit([episode.instruction for episode in known])
            self.longest = max(len(Vocabulary.tokens(e.instruction)) for e in episodes)
            self.observation_space = self._array_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options={"episode": id}` chooses the episode, which is otherwise drawn at random."""
        super().reset(seed=seed)
        name = (options or {}).get("episode")
        if name is None:
            name = list(self.episodes)[self.np_random.integers(len(self.episodes))]
        elif str(name) not in self.episodes:
            raise VLNError(f"there is no episode {name!r}; ids look like {min(self.episodes)!r}")
        self._begin(str(name))
        return self._observe(), self._info()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """An action that the mask forbids uses up a step, and leaves the agent where it is."""
        if self.over or not 0 <= action <= self.env.stop:
            problem = "the episode is over" if self.over else f"there is no action {action}"
            raise VLNError(f"{problem}; call reset, and then step with 0 to {self.env.stop}")
        allowed = bool(self._mask()[action])
        if allowed:
            self.state = self.env.step(self.state, torch.tensor([int(action)]))
        self.path.append(int(self.env.node[self.state.pose]))
        terminated = bool(action == self.env.stop)
        truncated = not terminated and len(self.path) > self.env.max_steps
        self.over = terminated or truncated
        info: dict[str, Any] = self._info() | {"illegal_action": not allowed}
        reward = 0.0
        if self.over and self.scored:
            info["scores"] = score(self.world, [self.episode], [self.path]).iloc[0].to_dict()
            reward = info["scores"][SUCCESS[self.world.setting]] / 100
        return self._observe(), reward, terminated, truncated, info

    def render(self) -> Any:
        """The view in words, or for people a map with the route and the path so far."""
        if self.render_mode != "rgb_array":
            return self._view() if self.render_mode else None
        import matplotlib.pyplot as plt
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        from vlnlib import viz

        figure = viz.plot_paths(self.world, self.episode, {"the agent": self.path})
        plt.close(figure)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()

    def _begin(self, name: str) -> None:
        self.episode = self.episodes[name]
        self.state, _ = self.env.reset([self.episode])
        self.path = [self.episode.route[0]]
        self.over = False

    def _mask(self) -> np.ndarray:
        mask = np.ones(self.env.stop + 1, np.int8)
        if self.env.panoramic:
            mask[self.world.graph.degree[self.path[-1]] : -1] = 0
        return mask

    def _info(self) -> dict[str, Any]:
        """Nothing here tells of the route or the goal."""
        graph, here = self.world.graph, self.path[-1]
        return {
            "episode_id": self.episode.id,
            "instruction": self.episode.instruction,
            "node": graph.ids[here],
            "neighbours": [graph.ids[n] for n in graph.neighbours[here, : graph.degree[here]]],
            "action_mask": self._mask(),
        }

    def _view(self) -> str:
        return in_words(self.world, self.path[-1], float(self.env.heading[self.state.pose]))

    def _observe(self) -> Observation:
        if self.as_text:
            return {"instruction": self.episode.instruction, "view": self._view()}
        (ids,) = self.vocabulary([self.episode.instruction])
        seen = self.env.observe(self.state)._asdict()
        arrays = {name: np.atleast_1d(field[0].numpy()).copy() for name, field in seen.items()}
        return {"tokens": np.pad(ids.numpy(), (0, self.longest - len(ids))), **arrays}

    def _array_space(self) -> spaces.Dict:
        highest = {"tokens": len(self.vocabulary.words) - 1, "previous_action": self.env.stop}
        fields: dict[str, spaces.Space[Any]] = {}
        for name, array in self._observe().items():
            if array.dtype.kind == "f":
                limit = float(np.finfo(np.float16).max)
                fields[name] = spaces.Box(-limit, limit, array.shape, array.dtype)
            elif name == "candidate_view":
                views = self._observe()["views"]
                fields[name] = spaces.Box(0, len(views), array.shape, array.dtype)
            else:
                fields[name] = spaces.Box(0, highest.get(name, 1), array.shape, array.dtype)
        return spaces.Dict(fields)

    def _text_space(self) -> spaces.Dict:
        instructions = [episode.instruction for episode in self.episodes.values()]
        texts = [place.name for place in self.world.places()]
        texts += [text for node in self.world.captions() for sector in node for text in sector]
        letters = "".join(sorted(set("".join([string.printable, *instructions, *texts]))))
        lengths = {"instruction": max(map(len, instructions)), "view": LONGEST_VIEW}
        return spaces.Dict(
            {name: spaces.Text(n, min_length=0, charset=letters) for name, n in lengths.items()}
        )


for _setting, _world in {"rooms": "houses", "streets": "town"}.items():
    _defaults = {"setting": _setting, "dataset": _world, "split": "train"}
    gymnasium.register(f"vlnlib/{_setting.title()}-v0", "vlnlib.gym:Navigation", kwargs=_defaults)
