"""What a run's agent gets to see from a pose, as HTML."""

import io
from collections.abc import Sequence

from PIL import Image

from vlnlib.datasets import Dataset
from vlnlib.envs.street_views import SIGHT
from vlnlib.extras.scout.senses import SIGN_METRES, SIGN_WORDS
from vlnlib.recipes.observations import papers_cnn
from vlnlib.records import ANSWERS
from vlnlib.sight import Rows, rows_in_view, strip_pixels
from vlnlib.study import Run
from vlnlib.viz.first_person import has_view
from vlnlib.viz.widgets.markup import image, paragraph, table


def in_view(dataset: Dataset, run: Run, node: int, heading: float, quote: bool = True) -> Rows:
    """Sides, and what the run's agent is told lies there. Unless `quote`, captions are summed up.

    Where the agent's view cannot be put into words, these are the map's places or the captions.
    """
    return rows_in_view(dataset, node, heading, _source(run), _matches_words(run), quote)


def describe_view(dataset: Dataset, run: Run, node: int, heading: float, quote: bool = True) -> str:
    """`in_view` as HTML, under a sentence that says how it relates to what the agent gets."""
    source, rows = _source(run), in_view(dataset, run, node, heading, quote)
    about = {
        "blind": "It has no view at all.",
        "exits": "It has only the geometry of the graph.",
        "places": f"It has the nearest place of each kind in six zones, up to {SIGHT:.0f} m away.",
        "captions": "It has one vector for each side, made from all of that side's captions.",
        "caption-words": "It has one vector for each side, made by counting its captions' words.",
        "words": "It is told this, in words.",
        "panoramas": "It has this strip of pixels, in which each landmark is a coloured bar.",
    }.get(source, "It cannot be put into words, so this is what lies near by.")
    if _matches_words(run) and dataset.setting == "streets":
        about += f" It also has the nearest {SIGN_WORDS} words of names within {SIGN_METRES:.0f} m."
    if not quote and dataset.setting == "rooms" and dataset.captions():
        about += " The captions are not ours to print, so these are things that they mention."
    strip = _strip(dataset, node, heading) if source == "panoramas" else ""
    listed = table(["where", "what"], rows) if rows else ""
    return paragraph(about, "The agent's view.") + strip + listed


def more_than_agents_see(dataset: Dataset, runs: Sequence[Run]) -> str:
    """What these runs' agents get in place of the picture. Empty if there is no picture."""
    gets = dict.fromkeys(_gets(run) for run in runs if run.trained)
    if not gets or not has_view(dataset):
        return ""
    who = "an agent sees. It gets" if len(gets) == 1 else "these agents see. They get"
    return f"The picture shows more than {who} {', or '.join(gets)}."


def _source(run: Run) -> str:
    if not run.trained:
        return "words" if ANSWERS in run.record["evaluations"][0] else "unknown"
    return "blind" if run.config.blind else run.config.observations


def _gets(run: Run) -> str:
    config = run.config
    if config.blind:
        return "no view at all"
    if config.observations == "panoramas":
        return "a strip 8 pixels high"
    cropped = config.source.encoder.function is papers_cnn
    return config.source.label(config) + ", and only of the 78° ahead" * cropped


def _strip(dataset: Dataset, node: int, heading: float) -> str:
    png, strip = io.BytesIO(), strip_pixels(dataset, node, heading)
    Image.fromarray(strip.repeat(5, 0).repeat(5, 1)).save(png, "png")
    return image(png.getvalue(), "The strip of pixels that the agent gets")


def _matches_words(run: Run) -> bool:
    return bool(dict(run.config).get("match_words"))
