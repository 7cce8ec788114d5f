import numpy as np
import pytest
import torch

from tests.vision.conftest import blotches
from vlnlib.errors import VLNError
from vlnlib.vision import Backbone

TINY = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
PATCHES = TINY | dict(image_size=32, patch_size=16)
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


def test_a_folder_that_holds_no_image_model_is_named(tmp_path):
    with pytest.raises(VLNError, match=f"cannot load the backbone '{tmp_path}'"):
        Backbone(str(tmp_path))
