import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    """The folder of a tiny ResNet with random weights."""
    import transformers

    folder = tmp_path_factory.mktemp("tiny-resnet", numbered=False)
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4, 8, 12], depths=[1, 1, 1], layer_type="basic"
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.ResNetModel(config).save_pretrained(folder)
    transformers.ConvNextImageProcessorPil().save_pretrained(folder)
    return str(folder)


def blotches(seed, size=(64, 128)):
    """A smooth picture of random colours."""
    coarse = np.random.default_rng(seed).integers(256, size=(4, 8, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size[::-1], Image.Resampling.BICUBIC))


def save_tagged(path, pixels, **tags):
    """A picture with these GPano tags, which each format keeps in a place of its own."""
    written = "".join(f' GPano:{name}="{value}"' for name, value in tags.items())
    xmp = f'<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"{written}/>'
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp)
    places = dict(xmp=xmp.encode(), pnginfo=text, tiffinfo={700: xmp.encode()})
    quality = {} if path.suffix == ".tif" else {"quality": 98}
    Image.fromarray(pixels).save(path, **places, **quality)
    return path
