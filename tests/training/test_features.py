import errno
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from tests.helpers import CPU, python
from vlnlib.errors import VLNError
from vlnlib.models import hub
from vlnlib.models.hub import SMALL_BERT
from vlnlib.models.language_model import LanguageModel
from vlnlib.training import device, features
from vlnlib.training.config import Config

TEXTS = ["pass the long table", "stop", "pass the long table"]


def refuse_locks(monkeypatch):
    """Policy as a read-only disk does. Permissions would not stop a test that runs as root."""

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(FileLock, "acquire", refuse)


def test_features_are_computed_once_per_model_revision_and_text(cache, monkeypatch):
    first = features.frozen_vectors(SMALL_BERT, TEXTS)
    torch.testing.assert_close(
        first, [v.half() for v in LanguageModel(SMALL_BERT).embed(TEXTS)], atol=5e-3, rtol=0
    )
    monkeypatch.setattr(features, "LanguageModel", None)
    again = features.frozen_vectors(SMALL_BERT, TEXTS[1:])
    assert torch.equal(again[0], first[1])
    assert sys.platform != "linux" or str(cache) in Path("/proc/self/maps").read_text()
    assert features.is_cached(SMALL_BERT, TEXTS)
    assert not features.is_cached(SMALL_BERT, ["stop here"])
    monkeypatch.setitem(hub.REVISIONS, SMALL_BERT, "newer")
    assert not features.is_cached(SMALL_BERT, TEXTS)


def test_a_damaged_shard_is_named_and_computed_again(cache):
    first = [v.clone() for v in features.frozen_vectors(SMALL_BERT, TEXTS)]
    (shard,) = cache.glob("features/*.safetensors")
    shard.write_bytes(shard.read_bytes()[:-4] + b"oops")
    with pytest.warns(UserWarning, match=f"{shard.name} is damaged"):
        torch.testing.assert_close(features.frozen_vectors(SMALL_BERT, TEXTS), first)


def test_a_read_only_cache_serves_what_it_has_and_the_rest_is_computed(cache, monkeypatch):
    stored = features.frozen_vectors(SMALL_BERT, TEXTS)
    files = sorted(cache.rglob("*"))
    refuse_locks(monkeypatch)
    with pytest.warns(UserWarning, match="cannot write to .*features .Read-only file system"):
        (computed,) = features.frozen_vectors(SMALL_BERT, TEXTS[:1])
    torch.testing.assert_close(computed, stored[0], rtol=0, atol=0)
    monkeypatch.setattr(features, "LanguageModel", None)
    torch.testing.assert_close(features.frozen_vectors(SMALL_BERT, TEXTS), stored)
    assert sorted(cache.rglob("*")) == files


def test_a_read_only_cache_serves_its_precision_and_the_rest_is_measured(monkeypatch):
    config = Config(precision="auto")
    monkeypatch.setattr(device, "product_seconds", lambda shape, dtype, _: dtype.itemsize)
    assert device.uses_bfloat16(config, CPU)
    refuse_locks(monkeypatch)
    monkeypatch.setattr(device, "product_seconds", lambda *_: 1)
    assert device.uses_bfloat16(config, CPU)
    assert not device.uses_bfloat16(config.replace(batch_size=9), CPU)


@pytest.mark.parametrize(
    ("large", "seconds", "rounded"), [(128, 1, True), (128, 9, False), (768, 1, False)]
)
def test_a_large_model_runs_in_bfloat16_only_where_that_is_faster(
    monkeypatch, large, seconds, rounded
):
    times = {torch.float32: 4, torch.bfloat16: seconds}
    monkeypatch.setattr(device, "product_seconds", lambda shape, dtype, _: times[dtype])
    monkeypatch.setattr(features, "LARGE", large)
    (ours,) = features.frozen_vectors(SMALL_BERT, TEXTS[:1])
    (exact,) = LanguageModel(SMALL_BERT).embed(TEXTS[:1])
    assert torch.equal(ours, exact.half()) != rounded
    assert torch.cosine_similarity(ours.float(), exact).min() > 0.999


def test_two_processes_share_one_cache(cache):
    script = f"""
from vlnlib.training import features
features.SHARD, compute = 5, features._compute
features._compute = lambda *a: print("computed") or compute(*a)
vectors = features.frozen_vectors({SMALL_BERT!r}, [f"walk {{n}} steps" for n in range(100)])
print("sum", sum(v.double().sum().item() for v in vectors))"""
    with python("-c", script) as a, python("-c", script) as b:
        outputs = [process.communicate()[0] for process in (a, b)]
    assert (
        "".join(outputs).count("computed") == len(list(cache.glob("features/*.safetensors"))) == 20
    )
    assert outputs[0].split("sum")[1] == outputs[1].split("sum")[1]


def test_a_folder_that_holds_no_model_is_an_error(tmp_path):
    with pytest.raises(VLNError, match="cannot load the language model"):
        features.frozen_vectors(str(tmp_path), TEXTS)
