"""Speaker-Follower (Fried et al., 2018): a speaker makes more training data, and judges routes.

Pragmatic inference asks of each candidate route: had this been the route, how likely is it that
somebody would have given this instruction?
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from vlnlib.datasets import Episode
from vlnlib.models.agent import Agent
from vlnlib.recipes.press import SPOKEN, STUDENT_FORCING, follower, rival
from vlnlib.training.build import Parts
from vlnlib.training.config import Config
from vlnlib.training.declarations import Builder, Settings, register_agent
from vlnlib.training.navigator import Navigator
from vlnlib.training.search import beam_search, walk_between
from vlnlib.training.speaking import load_speaker

CANDIDATES, SPEAKER_WEIGHT, AT_ONCE = 5, 0.95, 32


@torch.no_grad()
def pragmatic_paths(
    navigator: Navigator, episodes: Sequence[Episode], config: Config
) -> list[list[int]]:
    """Each path holds the whole search, and then the way to the end of the best candidate."""
    speaker, paths = load_speaker(config), []
    for first in range(0, len(episodes), AT_ONCE):
        batch = episodes[first : first + AT_ONCE]
        searches = beam_search(navigator, batch, CANDIDATES)
        pairs = zip(batch, searches, strict=True)
        imagined = [replace(e, route=route) for e, search in pairs for route in search.finished]
        said = speaker.log_likelihood(imagined).split([len(s.finished) for s in searches])
        for (finished, explored), spoken in zip(searches, said, strict=True):
            best = best_candidate(spoken, torch.tensor(list(finished.values())))
            paths.append(walk_between([*explored, list(finished)[best]]))
    return paths


def best_candidate(speaker: Tensor, follower: Tensor) -> int:
    """Both are log-probabilities [candidates]. Each is divided by its spread, and then weighed."""
    spoken, followed = (x / (x.std(correction=0) + 1e-6) for x in (speaker, follower))
    return int((SPEAKER_WEIGHT * spoken + (1 - SPEAKER_WEIGHT) * followed).argmax())


@register_agent("pragmatic-follower", "rooms", version=1, search=Builder(pragmatic_paths, 2))
def pragmatic_follower(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    return follower(parts, hidden, angle_repeats, dropout)


GREEDY: Settings = STUDENT_FORCING | dict(agent="follower", generated=SPOKEN)
PRAGMATIC: Settings = GREEDY | dict(agent="pragmatic-follower")
rival("speaker-follower", "Speaker-Follower", **GREEDY)
rival("speaker-follower-pragmatic", "Speaker-Follower, pragmatic", **PRAGMATIC)
