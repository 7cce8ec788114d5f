"""What an agent sees, and what it attends to."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from torch import Tensor

from vlnlib.datasets.streets import KINDS
from vlnlib.envs.street_views import ZONES
from vlnlib.training.navigator import Trace
from vlnlib.viz.theme import panels


def plot_panorama(image: Tensor, title: str, degrees: float = 225) -> None:
    """A [3, height, width] picture in [-1, 1], centred on the agent's heading."""
    (ax,) = panels(1, 7, 2)
    ax.imshow((image.permute(1, 2, 0) + 1) / 2, extent=(-degrees / 2, degrees / 2, 0, 45))
    ax.set(title=title, xlabel="degrees right of the heading", yticks=[])


def plot_places(view: Tensor, title: str) -> None:
    """The places in one `PlaceViews` vector."""
    nearness = view[: len(ZONES) * len(KINDS)].view(len(ZONES), -1)
    plot_matrix(pd.DataFrame(nearness.numpy(), ZONES, list(KINDS)), "nearness", title)


def plot_attention(trace: Trace, steps: Sequence[str], title: str) -> None:
    """The weight of each word at each of the named steps."""
    if not trace.attention.shape[1]:
        (ax,) = panels(1, 6, 1.2)
        ax.text(0.5, 0.5, "This agent has no attention over the words.", ha="center")
        ax.set_title(title)
        return ax.set_axis_off()
    table = pd.DataFrame(trace.attention.numpy(), list(steps), trace.words)
    plot_matrix(table, "attention α", title)


def plot_matrix(table: pd.DataFrame, quantity: str, title: str) -> None:
    (ax,) = panels(1, min(10, 3.5 + 0.3 * table.shape[1]), 1.6 + 0.25 * len(table))
    sns.heatmap(
        table,
        vmin=0,
        cmap="mako_r",
        xticklabels=True,
        yticklabels=True,
        linewidths=0.5,
        cbar_kws={"label": quantity},
        ax=ax,
    )
    ax.tick_params(axis="x", rotation=90)
    ax.tick_params(axis="y", rotation=0)
    ax.set_title(title)
