"""Fine-tuning a language model, in one stage or two."""

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from tests.helpers import CPU, tiny
from vlnlib.errors import VLNError
from vlnlib.models.hub import SMALL_BERT, SMALL_GPT
from vlnlib.models.language_model import LanguageModel, TunedModel
from vlnlib.study import plan
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.loop import Trainer
from vlnlib.training.readers import FrozenReader, TuningReader

TEXTS = ["stop", "pass the long table, and wait by the sink"]
TWO_STAGES, TUNED = "press-bert[tuning_share=0.25]", "press-bert[tuning_share=1.0]"


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture
def trainer(features, monkeypatch):
    monkeypatch.setenv("VLN_CACHE", str(features))

    def make(experiment, steps, **changes):
        made = Trainer(tiny(experiment, **{"updates": 8} | changes)[0].config, CPU)
        made.seen = [made.update() for _ in range(steps)]
        return made

    return make


@pytest.mark.parametrize("layers", [0, 1, 2])
@pytest.mark.parametrize("name", [SMALL_BERT, SMALL_GPT])
def test_an_untrained_model_gives_the_frozen_vectors_whatever_the_padding(name, layers):
    tokens = TuningReader(FrozenReader(name, None, CPU), layers)(TEXTS)
    batch = pad_sequence(tokens, batch_first=True)
    vectors = TunedModel(name, layers, None)(batch.float() if layers else batch)
    for row, frozen in zip(vectors, LanguageModel(name).embed(TEXTS), strict=True):
        assert (row[: len(frozen)] - frozen).norm() < 0.01 * frozen.norm()


def test_stage_two_goes_on_from_stage_one_and_changes_only_the_top_layer(trainer):
    frozen, staged = trainer("press-bert", 8), trainer(TWO_STAGES, 8)
    assert staged.seen[:6] == frozen.seen[:6]
    assert staged.seen[6] == pytest.approx(frozen.seen[6], rel=1e-3)
    assert staged.seen[7] != pytest.approx(frozen.seen[7], rel=1e-5)
    (tuned,) = staged.agent.text.embed.model.encoder.layer
    top = LanguageModel(SMALL_BERT).model.encoder.layer[-1]
    assert 0 < (tuned.output.dense.weight - top.output.dense.weight).abs().max() < 0.01


def test_with_no_limit_every_layer_learns_from_the_first_update(trainer):
    tuned = trainer(TUNED, 1, tuned_layers=0, weight_decay=0.0).agent.text.embed.model
    before = LanguageModel(SMALL_BERT).model.state_dict()
    same = [name for name, x in tuned.state_dict().items() if torch.equal(x, before[name])]
    assert [name for name in same if "weight" in name] == ["pooler.dense.weight"]  # it is unused


@pytest.mark.parametrize("cut", [5, 6, 7])
def test_a_run_resumes_exactly_on_either_side_of_the_change_of_stage(trainer, cut, tmp_path):
    whole, part = (trainer(TWO_STAGES, n, tuning_batch_size=3) for n in (8, cut))
    part.checkpoint().save(tmp_path / "saved")
    resumed = Trainer(part.config, CPU, Checkpoint.load(tmp_path / "saved"))
    assert [resumed.update() for _ in range(8 - cut)] == whole.seen[cut:]
    torch.testing.assert_close(resumed.agent.state_dict(), whole.agent.state_dict(), rtol=0, atol=0)


def test_the_papers_rates_and_batches_change_with_the_stage(trainer):
    (job,) = plan([TWO_STAGES], "paper", [0])
    names = ["schedule", "learning_rate", "batch_size", "tuning_rate", "tuning_batch_size"]
    staged, seen = trainer(job.experiment, 0, **{k: getattr(job.config, k) for k in names}), []
    for _ in range(8):
        size = len(staged.batch())
        staged.update()
        seen.append((size, *(group["lr"] for group in staged.optimiser.param_groups)))
    assert seen == [(24, 1e-4)] * 6 + [(16, 5e-5, 5e-5)] * 2
    assert job.config.tuned_layers == 0


def test_tuning_works_in_bfloat16_with_three_instructions(trainer):
    full, half = (
        trainer(TUNED, 1, precision=p, instructions=3, dropout=0.0, epsilon=1.0).seen
        for p in ("float32", "bfloat16")
    )
    assert half != full and half == pytest.approx(full, rel=0.05)


def test_asking_for_tuning_brings_the_profiles_settings_and_names_them():
    (job,) = plan(["press-bert"], "study", [0], tuning_share=0.5)
    assert job.experiment == "press-bert[tuned_layers=1,tuning_rate=0.0001,tuning_share=0.5]"


def test_a_model_whose_top_cannot_run_alone_is_refused(tmp_path):
    from transformers import ElectraConfig, ElectraModel

    sizes = dict(embedding_size=4, hidden_size=8, intermediate_size=8, num_hidden_layers=2)
    ElectraModel(ElectraConfig(**sizes)).save_pretrained(tmp_path)
    LanguageModel(SMALL_BERT).tokenizer.save_pretrained(tmp_path)
    with pytest.raises(VLNError, match="set tuned_layers to 0"):
        TunedModel(str(tmp_path), 1, None)
    assert TunedModel(str(tmp_path), 0, None)(torch.tensor([[5, 6, 0]])).shape == (1, 3, 8)


def test_what_cannot_be_tuned_is_refused_by_name():
    refusal = (
        r"tuning_share = 0\.5 is not possible for the agent 'press' on houses: "
        "it needs PRESS or the follower, with a pretrained encoder to tune"
    )
    with pytest.raises(VLNError, match=refusal):
        Config(dataset="houses", agent="press", observations="captions", tuning_share=0.5)
    (job,) = tiny(TWO_STAGES, tuned_layers=3)
    with pytest.raises(VLNError, match=r"tuned_layers = 3, but .* has 2 layers"):
        Trainer(job.config, CPU)
