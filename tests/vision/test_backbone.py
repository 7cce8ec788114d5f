import os
import socket

import numpy as np
import pytest
import torch

from tests.helpers import python
from tests.vision.conftest import blotches
from vlnlib.errors import VLNError
from vlnlib.models import hub
from vlnlib.vision import Backbone
from vlnlib.vision.backbone import edition

TINY = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
PATCHES = TINY | dict(image_size=32, patch_size=16)
SMALL_EFFICIENTNET = dict(
    width_coefficient=0.1, depth_coefficient=0.1, hidden_dim=128, num_block_repeats=[1],
    in_channels=[32], out_channels=[16], kernel_sizes=[3], strides=[1], expand_ratios=[1],
)  # fmt: skip
VIEWS = np.stack([blotches(seed, (32, 32)) for seed in range(3)])


def as_transformers_prepares(name, views):
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(name, backend="pil")
    options = dict(do_resize=False, do_center_crop=False, return_tensors="pt")
    return processor(list(views), **options).pixel_values


@torch.no_grad()
def test_the_real_resnet_gives_the_features_that_transformers_does():
    backbone = Backbone("microsoft/resnet-18")
    pixels = as_transformers_prepares(backbone.name, VIEWS)
    output = backbone.model(pixels, output_hidden_states=True)
    expected = output.last_hidden_state.mean((2, 3)).numpy()
    assert (backbone.width, backbone.view_size) == (512, (480, 640))
    assert backbone.features(VIEWS) == pytest.approx(expected, abs=1e-3)
    (stage,) = (state for state in output.hidden_states if state.shape[1] == 128)
    side_by_side = torch.cat(list(stage.mean(1)), 1).numpy()
    assert backbone.street_map(VIEWS) == pytest.approx(side_by_side, abs=1e-4)
    backbone.precision = "bfloat16"
    assert 0 < np.linalg.norm(backbone.features(VIEWS) - expected) < 0.05 * np.linalg.norm(expected)


@torch.no_grad()
def test_a_vit_gives_its_class_token_and_clip_the_vector_that_it_compares_with_text(tmp_path):
    import transformers

    vit = transformers.ViTForImageClassification(transformers.ViTConfig(**PATCHES)).eval()
    vit.save_pretrained(tmp_path / "vit")
    transformers.ViTImageProcessorPil(size=32).save_pretrained(tmp_path / "vit")
    backbone = Backbone(str(tmp_path / "vit"))
    expected = vit.vit(as_transformers_prepares(backbone.name, VIEWS)).last_hidden_state[:, 0]
    assert backbone.features(VIEWS) == pytest.approx(expected.numpy(), abs=1e-4)
    with pytest.raises(VLNError, match="street maps need a ResNet"):
        backbone.street_map(VIEWS)

    config = transformers.CLIPConfig(text_config=TINY, vision_config=PATCHES, projection_dim=6)
    (clip := transformers.CLIPModel(config).eval()).save_pretrained(tmp_path / "clip")
    transformers.CLIPImageProcessorPil(size=40, crop_size=32).save_pretrained(tmp_path / "clip")
    backbone = Backbone(str(tmp_path / "clip"))
    pooled = clip.vision_model(as_transformers_prepares(backbone.name, VIEWS)).pooler_output
    assert (backbone.width, backbone.view_size) == (6, (32, 32))
    assert backbone.features(VIEWS) == pytest.approx(
        clip.visual_projection(pooled).numpy(), abs=1e-4
    )


@torch.no_grad()
def test_clips_vision_half_keeps_its_projection(tmp_path):
    import transformers

    config = transformers.CLIPVisionConfig(**PATCHES, projection_dim=6)
    (clip := transformers.CLIPVisionModelWithProjection(config).eval()).save_pretrained(tmp_path)
    transformers.CLIPImageProcessorPil(size=40, crop_size=32).save_pretrained(tmp_path)
    expected = clip(as_transformers_prepares(tmp_path, VIEWS)).image_embeds.numpy()
    assert expected.shape == (3, 6) and edition(str(tmp_path))
    assert Backbone(str(tmp_path)).features(VIEWS) == pytest.approx(expected, abs=1e-4)


@torch.no_grad()
@pytest.mark.parametrize(
    ("kind", "sizes", "preparing"),
    [
        ("ConvNext", dict(num_stages=2, hidden_sizes=[4, 8], depths=[1, 1]), {}),
        ("EfficientNet", SMALL_EFFICIENTNET, dict(image_std=[0.4, 0.5, 0.6])),  # it divides twice
        ("EfficientNet", SMALL_EFFICIENTNET, dict(rescale_offset=True, include_top=False)),
    ],
)
def test_a_cnn_takes_the_whole_view_as_its_own_processor_prepares_it(
    tmp_path, kind, sizes, preparing
):
    import transformers

    model = getattr(transformers, f"{kind}Model")(getattr(transformers, f"{kind}Config")(**sizes))
    for weights in model.eval().parameters():  # as they begin, they would hardly pass a signal on
        torch.nn.init.normal_(weights, std=0.7, generator=torch.Generator().manual_seed(0))
    model.save_pretrained(tmp_path)
    getattr(transformers, f"{kind}ImageProcessorPil")(**preparing).save_pretrained(tmp_path)
    backbone, pixels = Backbone(str(tmp_path)), as_transformers_prepares(tmp_path, VIEWS)
    assert backbone.view_size == (480, 640) and edition(str(tmp_path))
    expected = model(pixels).pooler_output.numpy()
    assert backbone.features(VIEWS) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert expected != pytest.approx(model(pixels / 2).pooler_output.numpy(), rel=1e-2, abs=1e-3)


def test_a_processor_that_does_more_than_scale_colours_is_refused(tmp_path):
    import transformers

    transformers.MobileViTImageProcessorPil().save_pretrained(tmp_path)  # it swaps red and blue
    with pytest.raises(VLNError, match="its processor does more"):
        Backbone(str(tmp_path))


def test_weights_come_from_the_commit_that_is_recorded(monkeypatch, resnet):
    import transformers

    asked = []
    for loader in ("AutoImageProcessor", "AutoConfig", "AutoModel"):
        real = getattr(transformers, loader).from_pretrained

        def load(name, revision="main", real=real, **options):
            asked.append((name, revision))
            return real(resnet, **options)

        monkeypatch.setattr(getattr(transformers, loader), "from_pretrained", load)
    monkeypatch.setattr(hub, "_latest_commit", lambda *_: "abc")
    assert Backbone("some/model").revision == "abc"
    assert [commit for name, commit in asked if name == "some/model"] == ["abc"] * 3


def test_the_cached_resnet_loads_without_a_request():
    Backbone(hub.RESNET_18)
    script = f"""
from vlnlib.vision.extraction import Backbone, Recipe
print(Backbone({hub.RESNET_18!r}).width, list(Recipe({hub.RESNET_18!r}).stamp())[-1])"""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        settings = {"HF_ENDPOINT": f"http://{address}", "ALL_PROXY": f"socks://{address}"}
        with python("-c", script, env=os.environ | settings) as process:
            assert process.communicate()[0] == "512 revision\n"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_models_folder_may_begin_with_a_tilde(monkeypatch, resnet):
    home, name = os.path.split(resnet)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, home)
    assert Backbone(f"~/{name}").revision == hub.revision(resnet)


def test_a_folder_that_holds_no_image_model_is_named(tmp_path):
    with pytest.raises(VLNError, match=f"cannot load the backbone '{tmp_path}'"):
        Backbone(str(tmp_path))
