"""What some jobs will cost, said before they start."""

from collections.abc import Sequence

import numpy as np

from vlnlib.datasets import load_dataset
from vlnlib.models.language_model import BERT, CAPTION_MODEL, GPT
from vlnlib.study.experiments import Job
from vlnlib.study.folds import fold_jobs
from vlnlib.training.captions import all_captions
from vlnlib.training.config import Config
from vlnlib.training.features import uncached_words

# Rough rates on one core of a slow (2 GHz) machine.
FLOPS = 25e9
SECONDS_PER_STEP = {"streets": 4e-5, "rooms": 2.5e-4}  # of one episode, whatever the model's size
TESTING_SHARE = {"streets": 2.5, "rooms": 1.0}  # evaluating an episode, against training on one
WORDS_PER_SECOND = {BERT: 130, GPT: 130, CAPTION_MODEL: 750}
TUNED_EPISODES_PER_SECOND = 16  # through one layer of BERT or GPT


def describe_cost(jobs: Sequence[Job], workers: int) -> str:
    plural = "run" if len(jobs) == 1 else "runs"
    configs = [x.config for job in jobs if job.config.learns for x in fold_jobs(job) or [job]]
    if any(
        c.observations in ("resnet", "drawn") or c.source.chosen_inputs or c.kind.version is None
        for c in configs
    ):
        updates = sum(config.updates for config in configs)  # the time can't be foreseen
        return f"{len(jobs)} {plural} to do, {updates:,} updates in all; each bar shows its time."
    workers = max(1, min(workers, len(configs)))
    training, features = sum(map(seconds, configs)) / workers, _feature_seconds(configs) / workers
    text = f"{len(jobs)} {plural} to do, {workers} at a time: roughly {_minutes(training)}"
    if features > 60:
        text += f", after {_minutes(features)} for language-model features, which are kept,"
    return f"{text} on a slow CPU. An interrupted run resumes."


def seconds(config: Config) -> float:
    """A run's time: a fixed cost for each step, and the matrix products of its two LSTMs."""
    dataset = load_dataset(config.dataset)
    sample = dataset.episodes("train")[:200]
    words = np.mean([len(e.instruction.split()) for e in sample]) * config.heard_at_once
    steps = np.mean([len(e.route) for e in sample])
    text, hidden = config.text_hidden, config.hidden
    encoder = 8 * text * (config.word_width + text)  # its number of weights
    decoder = 4 * hidden * (hidden + 2 * text + 2 * config.view_width)
    episode = steps * SECONDS_PER_STEP[config.setting]
    episode += 6 * (words * encoder + steps * decoder) / FLOPS
    if config.setting == "streets" and config.epsilon < 1:  # it walks a step at a time
        episode *= 2.5
    update = config.batch_size * episode
    if config.optimiser == "muon":  # five rounds of three products for each matrix
        update += 25 * (encoder * text + decoder * hidden) / FLOPS
    if config.encoder in (BERT, GPT):
        passes = config.tuning_share * config.batch_size * config.heard_at_once
        update += passes * (config.tuned_layers or 12) / TUNED_EPISODES_PER_SECOND
    tested = sum(len(dataset.episodes(split)) for split in config.splits)
    total = config.updates * update + 3 * tested * TESTING_SHARE[config.setting] * episode
    return float(total if config.branches == "shared" else 1.7 * total)


def _feature_seconds(configs: Sequence[Config]) -> float:
    total = 0.0
    needs = {
        (c.dataset, c.splits, c.encoder, skip, c.max_tokens)
        for c in configs
        for skip in (0, c.tuned_layers if c.tuning_share else 0)
        if c.encoder in WORDS_PER_SECOND
    }
    for name, splits, model, skip, limit in needs:
        for split in ("train", *splits):
            texts = [episode.instruction for episode in load_dataset(name).episodes(split)]
            total += uncached_words(model, texts, skip=skip, limit=limit) / WORDS_PER_SECOND[model]
    for name in {c.dataset for c in configs if c.observations == "captions"}:
        words = uncached_words(CAPTION_MODEL, all_captions(load_dataset(name)), pooled=True)
        total += words / WORDS_PER_SECOND[CAPTION_MODEL]
    return total


def _minutes(seconds: float) -> str:
    return f"{max(1, round(seconds / 60))} min"
