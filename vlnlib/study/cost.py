"""What some jobs will cost, said before they start."""

from collections.abc import Sequence

from vlnlib.datasets import load_dataset
from vlnlib.models.language_model import BERT, CAPTION_MODEL, GPT
from vlnlib.study.experiments import Job
from vlnlib.training.build import all_captions
from vlnlib.training.config import Config
from vlnlib.training.features import uncached_words

# Rough rates on one core of a slow (2 GHz) machine.
EPISODES_PER_SECOND = {"town": 550, "houses": 450, "map2seq-small": 300, "r2r": 290}
OTHER_SECONDS = {"town": 4, "houses": 10, "map2seq-small": 40, "r2r": 20}  # set-up and evaluation
WORDS_PER_SECOND = {BERT: 130, GPT: 130, CAPTION_MODEL: 750}
TUNED_EPISODES_PER_SECOND = 16  # through one layer of BERT or GPT


def describe_cost(jobs: Sequence[Job], workers: int) -> str:
    plural = "run" if len(jobs) == 1 else "runs"
    configs = [job.config for job in jobs if job.config.learns]
    if any(c.observations == "resnet" or c.dataset not in EPISODES_PER_SECOND for c in configs):
        updates = sum(config.updates for config in configs)
        return f"{len(jobs)} {plural} to do, {updates:,} updates in all; each bar shows its time."
    training = sum(map(_seconds, configs))
    features = 0.0
    needs = {
        (c.dataset, c.encoder, skip, c.max_tokens)
        for c in configs
        for skip in (0, c.tuned_layers if c.tuning_share else 0)
        if c.encoder in WORDS_PER_SECOND
    }
    for name, model, skip, limit in needs:
        dataset = load_dataset(name)
        for split in ("train", *next(c for c in configs if c.dataset == name).splits):
            texts = [episode.instruction for episode in dataset.episodes(split)]
            features += (
                uncached_words(model, texts, skip=skip, limit=limit) / WORDS_PER_SECOND[model]
            )
    for name in {c.dataset for c in configs if c.observations == "captions"}:
        words = uncached_words(CAPTION_MODEL, all_captions(load_dataset(name)), pooled=True)
        features += words / WORDS_PER_SECOND[CAPTION_MODEL]
    workers = max(1, min(workers, len(configs)))
    text = (
        f"{len(jobs)} {plural} to do, {workers} at a time: roughly {_minutes(training / workers)}"
    )
    if features > 60:
        text += (
            f", after {_minutes(features / workers)} for language-model features, which are kept"
        )
    return f"{text} on a slow CPU. An interrupted run resumes."


def _seconds(config: Config) -> float:
    episodes = config.updates * config.batch_size * config.heard_at_once
    seconds = OTHER_SECONDS[config.dataset] + episodes / EPISODES_PER_SECOND[config.dataset]
    if config.encoder in (BERT, GPT):
        layers = config.tuned_layers or 12
        seconds += config.tuning_share * episodes * layers / TUNED_EPISODES_PER_SECOND
    if config.setting == "streets" and config.epsilon < 1:  # a step at a time
        seconds *= 2.5
    return seconds if config.branches == "shared" else 1.7 * seconds


def _minutes(seconds: float) -> str:
    return f"{max(1, round(seconds / 60))} min"
