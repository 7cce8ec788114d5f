"""A pretrained image model from Hugging Face, which turns views into features."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from vlnlib.errors import VLNError
from vlnlib.models import loading, model_settings, pretrained, revision
from vlnlib.vision.panoramas import Pixels
from vlnlib.vision.views import ROOM_SIZE, Size

Views = Pixels | Iterable[Tensor]  # [V, height, width, 3], or as a `Camera` shoots them
PRECISIONS = ("float32", "bfloat16")
BATCH_PIXELS = {"cpu": 2**18, "gpu": 2**23}  # a CPU is fastest while a batch fits in its cache

# Version 0.2.0 gave these kinds of model the right input. Others' features are of edition 2.
FIRST_EDITION = ("resnet", "vit", "dinov2", "clip", "siglip")


class Backbone:
    """A ResNet, ViT, CLIP or the like, by its name on the hub or by its folder."""

    def __init__(
        self, name: str, device: torch.device | str = "cpu", precision: str = "float32"
    ) -> None:
        if precision not in PRECISIONS:
            raise VLNError(f"precision = {precision!r}: choose from {', '.join(PRECISIONS)}")
        self.name, self.device, self.precision = name, torch.device(device), precision
        self.seconds = 0.0  # spent in the network so far
        with loading(name, "backbone"):
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            self.revision = revision(name, "backbone")
            processor = pretrained(transformers.AutoImageProcessor, name, backend="pil")
            self.mean, self.deviation = (x.to(self.device) for x in _normalisation(processor))
            loader = transformers.AutoModel
            for saved_as in pretrained(transformers.AutoConfig, name).architectures or ():
                if saved_as.endswith("WithProjection"):  # AutoModel would leave that layer out
                    loader = getattr(transformers, saved_as)
            options = dict(use_safetensors=True, dtype=torch.float32, output_loading_info=True)
            model, report = pretrained(loader, name, weights=True, **options)
            if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
                raise ValueError(f"its file lacks weights, such as {min(missing)}")
            self.model = model.eval().to(self.device, memory_format=torch.channels_last)
            self.view_size = _view_size(model.config, processor)
            self.width = self.features(np.zeros((1, 64, 64, 3), np.uint8)).shape[1]

    def features(self, views: Views) -> NDArray[np.float32]:
        """[V, width] one vector for each view."""
        return self._run(self._vectors, views)

    def street_map(self, slices: Views) -> NDArray[np.float32]:
        """[height / 8, V · width / 8] a ResNet's second stage, averaged over its channels."""
        if self.model.config.model_type != "resnet":
            raise VLNError(f"street maps need a ResNet as the backbone, and {self.name} is none")
        return np.hstack(list(self._run(self._second_stage, slices)))

    def _vectors(self, pixels: Tensor) -> Tensor:
        options = {"interpolate_pos_encoding": True} if _has_patches(self.model.config) else {}
        if hasattr(self.model, "get_image_features"):  # CLIP: the vector that it compares with text
            return self.model.get_image_features(pixel_values=pixels, **options).pooler_output
        output = self.model(pixel_values=pixels, **options)
        if hasattr(output, "image_embeds"):  # the same vector, from CLIP's vision half alone
            return output.image_embeds
        if hasattr(getattr(self.model, "pooler", None), "dense"):  # ViT: that layer is untrained
            return output.last_hidden_state[:, 0]
        return output.pooler_output.flatten(1)  # a ResNet's mean over places; DINOv2's class token

    def _second_stage(self, pixels: Tensor) -> Tensor:
        first, second = self.model.encoder.stages[:2]
        return second(first(self.model.embedder(pixels))).mean(1, dtype=torch.float32)

    @torch.inference_mode()
    def _run(self, network: Callable[[Tensor], Tensor], views: Views) -> NDArray[np.float32]:
        if isinstance(views, np.ndarray):
            if views.dtype != np.uint8 or views.shape[3:] != (3,) or not views.size:
                raise VLNError(
                    "views must be uint8 of shape [views, height, width, 3], "
                    f"not {views.dtype} of shape {list(views.shape)}"
                )
            views = (torch.tensor(one.copy()).permute(2, 0, 1) for one in views)
        remaining, results = iter(views), []
        budget = BATCH_PIXELS["cpu" if self.device.type == "cpu" else "gpu"]
        for first in remaining:
            batch = torch.stack([first, *islice(remaining, max(0, budget // first[0].numel() - 1))])
            pixels = batch.to(self.device, torch.float32).sub_(self.mean).div_(self.deviation)
            start = time.perf_counter()
            with torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"):
                output = network(pixels.contiguous(memory_format=torch.channels_last))
            results.append(output.float().cpu())
            self.seconds += time.perf_counter() - start
        return torch.cat(results).numpy()


def edition(name: str) -> dict[str, int]:
    """What keys need, besides the revision, to tell features apart from those made wrongly."""
    with loading(name, "backbone"):
        kind = model_settings(name, "config.json").get("model_type")
        processor = model_settings(name, "preprocessor_config.json")
    usual = dict(do_normalize=True, do_rescale=True, rescale_factor=1 / 255)
    if kind in FIRST_EDITION and all(processor.get(k, x) == x for k, x in usual.items()):
        return {}
    return {"edition": 2}


def _normalisation(processor: Any) -> tuple[Tensor, Tensor]:
    """[3, 1, 1] each: the mean and deviation by which (pixels - mean) / deviation does what the
    model's own processor does. They are measured, so that views can stay on the GPU."""
    colours = np.array([[(0, 0, 0), (255, 255, 255), (200, 100, 30)]], np.uint8)
    options = dict(do_resize=False, do_center_crop=False, return_tensors="pt")
    prepared = processor(Image.fromarray(colours), **options)["pixel_values"].double()
    if prepared.shape == (1, 3, 1, 3):
        black, white, colour = prepared[0, :, 0].T
        deviation = 255 / (white - black)
        mean = -black * deviation
        if np.allclose(colour * deviation + mean, colours[0, 2], atol=0.01):
            return mean.float().view(3, 1, 1), deviation.float().view(3, 1, 1)
    raise ValueError("its processor does more to a picture than resize it and scale its colours")


def _has_patches(config: Any) -> bool:
    """Whether it is a transformer, which learned a position for each patch of a square."""
    config = getattr(config, "vision_config", config)
    return hasattr(config, "patch_size") and hasattr(config, "num_attention_heads")


def _view_size(config: Any, processor: Any) -> Size:
    """A convolutional network takes R2R's whole view, and a transformer its middle square."""
    if not _has_patches(config):
        return ROOM_SIZE
    size = processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size
    side = size.get("height") or size.get("shortest_edge")
    return side, side
