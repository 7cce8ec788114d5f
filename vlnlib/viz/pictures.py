"""What an agent sees, and what it attends to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from torch import Tensor

from vlnlib.datasets.streets import KINDS
from vlnlib.envs.street_views import ZONES
from vlnlib.training.navigator import Trace
from vlnlib.viz.theme import WIDTH, panels


def plot_panorama(image: Tensor, title: str, degrees: float = 225) -> Figure:
    """A [3, height, width] picture in [-1, 1], centred on the agent's heading."""
    figure, (ax,) = panels(1, 7, 2)
    ax.imshow((image.permute(1, 2, 0) + 1) / 2, extent=(-degrees / 2, degrees / 2, 0, 45))
    ax.set(title=title, xlabel="degrees right of the heading", yticks=[])
    return figure


def plot_image(image: np.ndarray, title: str, xlabel: str = "", ylabel: str = "") -> Figure:
    """A picture [height, width, 3], or features [height, width] that are brighter where larger."""
    figure, (ax,) = panels(1, 9.5, 1 + min(3.6, 9 * image.shape[0] / image.shape[1]))
    ax.imshow(image, cmap="magma", vmax=np.percentile(image, 99.5))
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel, xticks=[], yticks=[])
    return figure


def plot_views(views: np.ndarray, title: str, weights: Tensor | None = None) -> Figure:
    """R2R's 36 views [36, height, width, 3]. With `weights` [36], the lightly weighted fade."""
    figure, (ax,) = panels(1, 11, 2.9)
    _, height, width, _ = views.shape
    if weights is not None:
        share = (0.2 + 0.8 * weights / weights.max()).numpy()[:, None, None, None]
        views = (255 - share * (255 - views)).astype(np.uint8)
        for k in (weights >= 0.05).nonzero()[:, 0].tolist():
            x, y, plate = 30 * (k % 12), 30 * (k // 12) - 17, dict(fc="white", lw=0, pad=1)
            ax.text(x, y, f"{weights[k]:.2f}", size=8, ha="center", va="top", bbox=plate)
    framed = np.pad(views, ((0, 0), (2, 2), (2, 2), (0, 0)), constant_values=255)
    mosaic = np.vstack([np.hstack(list(ring)) for ring in np.split(framed, 3)[::-1]])
    ax.imshow(mosaic, extent=(-15, 345, -45, 45), aspect=height / width)
    ax.set(title=title, xticks=range(0, 360, 30), yticks=(-30, 0, 30))
    ax.set(xlabel="compass heading, degrees", ylabel="elevation, degrees")
    ax.spines[:].set_visible(False)
    return figure


def plot_places(view: Tensor, title: str) -> Figure:
    """The places in one `PlaceViews` vector."""
    nearness = view[: len(ZONES) * len(KINDS)].view(len(ZONES), -1)
    return plot_matrix(pd.DataFrame(nearness.numpy(), ZONES, list(KINDS)), "nearness", title)


def plot_attention(trace: Trace, steps: Sequence[str], title: str) -> Figure:
    """The weight of each word at each of the named steps."""
    if not trace.attention.shape[1]:
        figure, (ax,) = panels(1, 6, 1.2)
        ax.text(0.5, 0.5, "This agent has no attention over the words.", ha="center")
        ax.set_title(title)
        ax.set_axis_off()
        return figure
    table = pd.DataFrame(trace.attention.numpy(), list(steps), trace.words)
    return plot_matrix(table, "attention α", title)


def plot_matrix(table: pd.DataFrame, quantity: str, title: str) -> Figure:
    figure, (ax,) = panels(1, max(WIDTH, min(10, 0.3 * table.shape[1])), 1.4 + 0.2 * len(table))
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
    return figure
