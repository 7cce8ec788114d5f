"""The learned speaker at work: it is trained once and kept, and describes new routes."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from random import Random

import numpy as np
import torch
from filelock import FileLock
from scipy.sparse.csgraph import dijkstra
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vlnlib.datasets import DATASETS, Dataset, Episode, has_goals, load_dataset
from vlnlib.edits import edits_behind
from vlnlib.envs import Env, teacher_walks
from vlnlib.errors import VLNError
from vlnlib.extras.rivals.speaker import END, RouteSpeaker
from vlnlib.files import cache_root, digest, file_digest, read_json, shipped, write_atomically
from vlnlib.models import Reading
from vlnlib.progress import progress
from vlnlib.training import (
    BatchOrder,
    Checkpoint,
    Config,
    Muon,
    Settings,
    Vocabulary,
    build_env,
    map_tensors,
    no_denormals,
    one_cycle,
    register_speaker,
)

FEWEST, MOST, METRES = 5, 7, 5.0  # like R2R's own routes: 5 to 7 viewpoints, and 5 m or more
VERSION = 1  # part of the key of every run that uses a speaker
EPOCHS, BATCH_SIZE, RATE, DECAY, MIN_COUNT = 8, 64, 0.01, 0.1, 5
AT_ONCE = 256  # routes that it describes
CPU = torch.device("cpu")  # where it learns: it is small, and the same one then serves every device


@dataclass
class LearnedSpeaker:
    """A speaker in its buildings. Unlike a follower, it is shown the route."""

    model: RouteSpeaker
    env: Env
    vocabulary: Vocabulary
    bleu: dict[str, float]  # on each held-out split

    def watch(self, episodes: Sequence[Episode], mask: Tensor | float = 1.0) -> Reading:
        """Walk along the routes. Each view is multiplied by `mask`."""
        seen, actions = teacher_walks(self.env, episodes)
        seen = seen._replace(views=seen.views * mask)
        return self.model.watch(map_tensors(seen, self._move), self._move(actions))

    def _move(self, x: Tensor) -> Tensor:
        return x.to(self.model.word.weight.device)

    def log_likelihood(self, episodes: Sequence[Episode]) -> Tensor:
        """[B] log p(instruction | route)."""
        words = pad_sequence(self.vocabulary([e.instruction for e in episodes]), batch_first=True)
        return self.model.log_likelihood(self.watch(episodes), self._move(words)).cpu()

    @torch.no_grad()
    def describe(self, episodes: Sequence[Episode], mask: Tensor | float = 1.0) -> list[Episode]:
        """The same episodes, with the speaker's own instructions."""
        texts, words = [], self.vocabulary.words
        with progress(total=len(episodes), desc="describing routes", delay=5) as bar:
            for first in range(0, len(episodes), AT_ONCE):
                written = self.model.write(self.watch(episodes[first : first + AT_ONCE], mask))
                texts += [" ".join(words[i] for i in ids if i != END) for ids in written.tolist()]
                bar.update(len(written))
        return [replace(e, instruction=text) for e, text in zip(episodes, texts, strict=True)]


def load_speaker(config: Config, device: torch.device = CPU) -> LearnedSpeaker:
    """The speaker that sees what a run sees. It is trained now if none is shipped or cached."""
    own, path = speaker_file(config)
    return _load(own, path, device)


def speaker_file(config: Config) -> tuple[Config, Path]:
    """The few settings of a run that its speaker depends on, and where that speaker is kept."""
    if config.setting != "rooms" or not config.learns:
        raise VLNError(
            "the learned speaker needs a room agent that learns, and sees what that sees"
        )
    source = config.source
    shared = {k: x for k, x in config if k in ("dataset", "observations", *source.settings)}
    steps = config.max_steps or DATASETS[config.dataset].settings.get("max_steps", 0)
    own = Config(agent="press", teacher="route", max_steps=steps, batch_size=BATCH_SIZE, **shared)
    inputs = source.inputs(own) if source.inputs else {}
    made_from = [VERSION, DATASETS[own.dataset].checksum(), source.identity, inputs]
    made_from += edits_behind(_train, source.builders, setting="rooms").items()
    key = digest([own.departures(), made_from])
    name = Path("speakers", f"{key[:12]}.safetensors")
    published = shipped("results") / name
    return own, published if published.exists() else cache_root() / name


@lru_cache(1)
@torch.random.fork_rng([])  # a run's random numbers don't depend on when its speaker is made
@torch.autocast("cpu", enabled=False)
def _load(config: Config, path: Path, device: torch.device) -> LearnedSpeaker:
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):  # of two runs that need it, the second waits
            if not path.exists():
                _train(config).save(path)
    try:
        saved = Checkpoint.load(path)
    except VLNError:
        raise VLNError(f"the speaker in {path} is damaged; delete it to train another") from None
    speaker = _build(config, Vocabulary(saved.vocabulary), saved.part("views"))
    speaker.model.load_state_dict(saved.part("agent"))
    speaker.model.to(device).eval()
    return replace(speaker, bleu=saved.progress["bleu"])


def _build(config: Config, vocabulary: Vocabulary, kept: dict[str, Tensor]) -> LearnedSpeaker:
    dataset = load_dataset(config.dataset)
    env = build_env(config, dataset, [], CPU, kept)
    view = env.observe(env.reset(dataset.episodes("train")[:1])[0]).views[0, 0]
    torch.default_generator.manual_seed(0)  # a GPU's random numbers are left alone
    vision, width = config.source.encoder(config, view)
    return LearnedSpeaker(RouteSpeaker(vision, width, len(vocabulary.words)), env, vocabulary, {})


@torch.enable_grad()
@no_denormals()
def _train(config: Config) -> Checkpoint:
    """Teacher forcing on the training split: predict each word from those before it."""
    dataset, kept = load_dataset(config.dataset), dict[str, Tensor]()
    episodes = dataset.episodes("train")
    texts = [episode.instruction for episode in episodes]
    speaker = _build(config, Vocabulary.fit(texts, MIN_COUNT), kept)
    updates = EPOCHS * math.ceil(len(episodes) / BATCH_SIZE)
    batches = BatchOrder(config.replace(updates=updates), [len(text) for text in texts], 0)
    optimiser = Muon(speaker.model, weight_decay=DECAY)
    with progress(total=updates, desc="training a speaker") as bar:
        for update in range(updates):
            optimiser.zero_grad()
            batch = [episodes[i] for i in batches[update].tolist()]
            speaker.log_likelihood(batch).mean().neg().backward()
            torch.nn.utils.clip_grad_norm_(speaker.model.parameters(), 1.0)
            optimiser.param_groups[0]["lr"] = RATE * one_cycle(update, updates)
            optimiser.step()
            bar.update()
    speaker.model.eval()
    held_out = [s for s in dataset.splits if s != "train" and has_goals(dataset.episodes(s))]
    scores = {split: _bleu_on(speaker, dataset, split) for split in held_out}
    tensors = {f"agent.{name}": x for name, x in speaker.model.state_dict().items()}
    tensors |= {f"views.{name}": x for name, x in kept.items()}
    return Checkpoint(config, tensors, speaker.vocabulary.words, {"bleu": scores})


def _bleu_on(speaker: LearnedSpeaker, dataset: Dataset, split: str) -> float:
    episodes = dataset.episodes(split)
    return bleu(speaker.describe(list({e.path_id: e for e in episodes}.values())), episodes)


def bleu(spoken: Sequence[Episode], written: Sequence[Episode]) -> float:
    """sacrebleu's corpus BLEU-4 in lower case, against all of each route's `written` ones."""
    from sacrebleu import corpus_bleu

    references = [[e.instruction for e in written if e.path_id == one.path_id] for one in spoken]
    texts, columns = [e.instruction for e in spoken], list(zip_longest(*references))
    return round(corpus_bleu(texts, columns, lowercase=True, force=True).score, 2)


def shortest_routes(dataset: Dataset) -> list[tuple[int, ...]]:
    """Every shortest path of that size in a training building. R2R has 178,300."""
    routes, buildings = [], np.array(dataset.buildings)
    for building in sorted(dataset.training_buildings()):
        nodes = np.flatnonzero(buildings == building)
        metres, before = dijkstra(dataset.graph.edges[nodes][:, nodes], return_predecessors=True)
        start, goal = np.nonzero((metres >= METRES) & (metres < np.inf))
        back = [goal]  # from all the goals at once; a walk that has reached its start stays there
        while len(back) < MOST:
            back.append(np.where(back[-1] == start, start, before[start, back[-1]]))
        fits = (back[MOST - 1] == start) & (back[FEWEST - 2] != start)
        walks = nodes[np.transpose(back[::-1])[fits]].tolist()
        routes += [tuple(dict.fromkeys(walk)) for walk in walks]
    return routes


def wordless_episodes(dataset: Dataset, count: int | None = None) -> list[Episode]:
    """So many of those routes, or all, with random headings and no instructions yet.

    They are the same for every run. Routes that a held-out split uses are left out.
    """
    held_out = {(e.route[0], e.route[-1]) for e in dataset.held_out()}
    routes = [r for r in shortest_routes(dataset) if (r[0], r[-1]) not in held_out]
    if not routes:
        raise VLNError(
            f"the training buildings of {dataset.name} hold no shortest path of {FEWEST} to "
            f"{MOST} viewpoints and {METRES:g} m or more, so a speaker has nothing to describe"
        )
    random = Random(0)
    random.shuffle(routes)
    return [
        Episode(f"spoken-{k}_0", f"spoken-{k}", "", route, random.uniform(0, 360))
        for k, route in enumerate(routes[:count])
    ]


def speakers_version() -> Settings:
    return {"speaker": VERSION}


def retell(episodes: Sequence[Episode], config: Config) -> list[Episode]:
    return load_speaker(config).describe(episodes)


@register_speaker("learned", "rooms", version=VERSION, inputs=speakers_version, retell=retell)
def on_new_routes(dataset: Dataset, count: int, config: Config) -> list[Episode]:
    """The instructions are kept in the cache, because every seed gets the same ones."""
    episodes = wordless_episodes(dataset, count)
    routes = [(episode.route, episode.heading) for episode in episodes]
    speaker = speaker_file(config)[1]
    if not speaker.exists():
        load_speaker(config)  # which trains it
    key = digest([speaker.stem, file_digest(speaker), routes])
    path = cache_root() / "speakers" / f"instructions-{key[:12]}.json"
    if not path.exists():
        texts = [episode.instruction for episode in retell(episodes, config)]
        write_atomically(path, json.dumps(texts).encode())
    return [replace(e, instruction=x) for e, x in zip(episodes, read_json(path), strict=True)]
