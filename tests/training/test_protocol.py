"""The arms of a comparison get what was asked for, and equal regularisation."""

import pytest
import torch

from tests.helpers import CPU, graph_of, tiny
from vlnlib import plug
from vlnlib.datasets import Dataset, Episode
from vlnlib.study import plan
from vlnlib.training.declarations import EXPERIMENTS
from vlnlib.training.loop import Trainer


def test_a_number_of_updates_means_that_number_in_every_experiment():
    ours = [name for name in EXPERIMENTS if not EXPERIMENTS[name].profile]
    jobs = plan(ours, "quick", [0], updates=300)
    assert {job.config.updates for job in jobs if job.config.learns} == {300}
    usual, scaled = plan(["arc", "scout-streets"])
    assert scaled.config.updates == 1.5 * usual.config.updates


@pytest.mark.parametrize("stages", [{}, {"tuning_share": 1.0, "tuned_layers": 0}])
def test_vector_dropout_blanks_that_share_of_a_language_models_tokens_in_training(stages):
    (job,) = tiny("press-bert", vector_dropout=0.25, **stages)
    trainer = Trainer(job.config, CPU)
    trainer.update()
    embed = trainer.agent.text.embed
    tokens = torch.stack([text[:4] for text in trainer.tokens[:500]])

    def blank():
        return float((embed(tokens) == 0).all(-1).float().mean())

    assert blank() == pytest.approx(0.25, abs=0.04)
    embed.eval()
    assert blank() == 0


def test_under_study_every_encoder_has_a_tenth_of_its_words_dropped():
    for job in plan(["press-lstm", "press-bert", "press-gpt", "follower[encoder=bert]"], "study"):
        dropouts = {"word_dropout", "vector_dropout"} & job.config.reads()
        assert [getattr(job.config, name) for name in dropouts] == [0.1]


def test_a_variants_budget_scales_the_updates_that_it_inherits_under_study():
    plug.register_variant("patient", "Patient", "follower", budget=2)
    updates = [plan(["patient"], profile)[0].config.updates for profile in ("quick", "study")]
    assert updates == [200, 20_000]


def test_a_short_run_sees_what_its_data_set_holds():
    graph = graph_of([(0, 0), (4, 0)], [(0, 1)])
    splits = {name: lambda: [Episode("e", "e", "go", (0, 1), 0)] for name in ("train", "test")}
    plug.register_dataset("bare", Dataset("bare", "rooms", graph, splits, buildings=("a", "a")))
    usual, short = plan(["press-lstm", "press-lstm-short"], "study", [0], dataset="bare")
    assert short.config.observations == usual.config.observations != "caption-words"
