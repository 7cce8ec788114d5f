import os
import shutil
import socket

import huggingface_hub
import pytest
import torch
import transformers

from tests.helpers import python
from vlnlib.errors import VLNError
from vlnlib.models import hub
from vlnlib.models.hub import GPT, SMALL_BERT, SMALL_GPT, revision
from vlnlib.models.language_model import LanguageModel

TEXT = "Walk past the café's <b>2nd</b> doorway,  then STOP."
KEYED, PUBLIC = (
    "a70e8b95bd5fac7c27fe3ef3006930da4da37e4d",
    "1e0d4f3028acbffb47fe933cea64619c5ec1a002",
)


@pytest.mark.parametrize("name", [SMALL_BERT, SMALL_GPT])
def test_a_pinned_model_reads_as_transformers_does_when_given_its_name(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision(name))
    model = transformers.AutoModel.from_pretrained(name, revision=revision(name), dtype="float32")
    expected = model(**tokenizer(TEXT, return_tensors="pt")).last_hidden_state[0]
    torch.testing.assert_close(LanguageModel(name).embed([TEXT])[0], expected)


def test_a_cached_model_loads_without_a_request_behind_any_proxy():
    (vectors,) = LanguageModel(SMALL_BERT).embed([TEXT])
    script = f"""
from vlnlib.models import SMALL_BERT, LanguageModel
print(LanguageModel(SMALL_BERT).embed([{TEXT!r}])[0].shape)"""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        settings = {"HF_ENDPOINT": f"http://{address}", "ALL_PROXY": f"socks://{address}"}
        with python("-c", script, env=os.environ | settings) as process:
            assert process.communicate()[0] == f"{vectors.shape}\n"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_gpt_keeps_its_key_and_is_fetched_from_the_public_commit(tmp_path, monkeypatch):
    def download(name, file, revision):
        path = snapshots / revision / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return str(path)

    snapshots = tmp_path / "models--openai-community--openai-gpt/snapshots"
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert revision(GPT) == KEYED
    assert hub.pinned_folder(GPT, weights=True) == snapshots / PUBLIC
    (snapshots / PUBLIC).rename(snapshots / KEYED)  # a copy under the other commit serves too
    assert hub.pinned_folder(GPT, weights=True) == snapshots / KEYED
    assert hub.pinned_folder(GPT, weights=False) == snapshots / PUBLIC


def test_tokens_need_no_weights_and_vectors_do(tmp_path):
    shutil.copytree(hub.pinned_folder(SMALL_BERT, False), tmp_path / "bert")
    (tmp_path / "bert/model.safetensors").write_bytes(b"damaged")
    model = LanguageModel(str(tmp_path / "bert"))
    assert model.tokens("Turn left") == ["[CLS]", "turn", "left", "[SEP]"]
    with pytest.raises(VLNError, match=r"cannot load the language model .*bert"):
        model.embed(["Turn left"])


def test_loading_leaves_the_random_numbers_alone():
    before = torch.get_rng_state()
    LanguageModel(SMALL_BERT).embed([TEXT])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("T5Config", "is an encoder-decoder model"),
        ("BartConfig", "is an encoder-decoder model"),
        ("BertConfig", "its tokenizer's files are missing"),
    ],
)
def test_an_unfit_model_is_refused_before_its_weights_are_read(tmp_path, config, message):
    getattr(transformers, config)().save_pretrained(tmp_path)
    with pytest.raises(VLNError, match=message):
        LanguageModel(str(tmp_path))


def test_a_model_that_needs_pictures_is_refused(tmp_path):
    sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
    config = transformers.CLIPConfig(text_config=sizes, vision_config=sizes)
    transformers.CLIPModel(config).save_pretrained(tmp_path)
    LanguageModel(SMALL_BERT).tokenizer.save_pretrained(tmp_path)
    with pytest.raises(VLNError, match="does not turn text alone into a vector per token"):
        LanguageModel(str(tmp_path)).embed([TEXT])
