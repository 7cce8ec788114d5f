"""Diagrams of the models, in the symbols of the notebooks' equations.

Positions and sizes are in tenths of an inch, from the lower left corner.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from vlnlib.errors import VLNError
from vlnlib.viz.theme import BLUE, GREEN, GREY, ORANGE, RED, panels

Point = tuple[float, float]
INK, PALE_INK = "#222222", "#555555"
POINTS = 14  # the size of all text, which makes it 20 pixels high on a slide
LINE = 3.4  # from one line of text to the next


class Box(NamedTuple):
    """The middles of a box's four sides."""

    left: Point
    right: Point
    top: Point
    bottom: Point


def plot_diagram(name: str) -> Figure:
    """Draw "loop" (how any agent acts), "l2stop", "press" or "sampling" (how PRESS trains)."""
    if not isinstance(name, str) or name not in DIAGRAMS:
        raise VLNError(f"name must be one of {', '.join(map(repr, DIAGRAMS))}, not {name!r}")
    draw, width, height = DIAGRAMS[name]
    figure, (ax,) = panels(1, width / 10, height / 10)
    ax.set(xlim=(0, width), ylim=(0, height), aspect="equal")
    ax.set_axis_off()
    draw(ax)
    return figure


def _loop(ax: Axes) -> None:
    _frame(ax, (24, 16), (99.5, 51), "The agent", BLUE)
    example = "“Turn left and", "stop at the bank.”"
    words = _box(ax, (11.5, 39), (21, 12), GREY, "Instruction", *example)
    view = _box(ax, (11.5, 24), (21, 12), GREY, "Observation", "what can be seen", "from this spot")
    reader = _box(ax, (39, 39), (26, 12), BLUE, "Instruction encoder", "runs once")
    looker = _box(ax, (39, 24), (26, 12), BLUE, "View encoder", "runs at every step $t$")
    memory = "updates its", "memory from", "$h_{t-1}$ to $h_t$"
    decoder = _box(ax, (71, 31.5), (17, 27), BLUE, "Decoder", *memory)
    head = _box(ax, (91.2, 31.5), (13, 14), BLUE, "Head", "scores the", "actions")
    action = _box(ax, (110.7, 31.5), (17, 11), ORANGE, "Action $a_t$", "move or STOP")
    job = "moves the agent, and never shows the route"
    world = _box(ax, (61, 6), (52, 9), GREEN, "The world", job)
    end = _box(ax, (110.7, 46.7), (17, 8.6), GREY, "The walk", "is scored")
    _arrow(ax, words.right, reader.left)
    _arrow(ax, view.right, looker.left)
    _arrow(ax, reader.right, (62.5, 39), label=r"$x_1 \ldots x_L$")
    _arrow(ax, looker.right, (62.5, 24), label="$v_t$")
    _arrow(ax, decoder.right, head.left, label="$h_t$")
    _arrow(ax, head.right, action.left)
    _arrow(ax, action.top, end.bottom, label="STOP")
    _arrow(ax, action.bottom, (110.7, 6), world.right, label="a move")
    _arrow(ax, world.left, (11.5, 6), view.bottom, label="the next step")


def _l2stop(ax: Axes) -> None:
    _frame(ax, (1, 12), (60, 56), "ARC, the agent", BLUE)
    _frame(ax, (67, 12), (119, 56), "L2STOP, the head", ORANGE)
    reader = _box(ax, (10, 44), (15.4, 10), BLUE, "Instruction", "encoder")
    looker = _box(ax, (10, 26), (15.4, 10), BLUE, "View", "encoder")
    weights = r"$\alpha_{t,l} = \mathrm{softmax}_l\,((W_x h_{t-1})^\top x_l)$"
    mean = r"$x_t = \Sigma_l\ \alpha_{t,l}\, x_l$"
    attention = _box(ax, (41, 44), (35, 13), BLUE, "Attention over the words", weights, mean)
    update = r"$h_t = \mathrm{LSTM}([x_t, v_t, a_{t-1}],\ h_{t-1})$"
    memory = _box(ax, (41, 26), (35, 10), BLUE, "Memory", update)
    whether = r"$s_{t,1}, s_{t,2} = \mathrm{softmax}(g_2([h_t, t]))$"
    stop = _box(ax, (85.5, 44), (34, 13), RED, "Stop indicator", whether, "go on, or stop?")
    which = r"$p_{t,k} = \mathrm{softmax}(g_1([h_t, t]))$"
    rule = "turns only at key points"
    steer = _box(ax, (85.5, 22), (34, 13), ORANGE, "Direction decider", which, rule)
    halt = _box(ax, (111.8, 44), (12.4, 13), GREY, "STOP", "if", "$s_{t,2} > 0.5$")
    move = _box(ax, (111.8, 22), (12.4, 13), GREY, "Move", "forward,", "left, right")
    _arrow(ax, reader.right, attention.left, label="$x_l$")
    _arrow(ax, looker.right, memory.left, label="$v_t$")
    _arrow(ax, (33, 37.5), (33, 31), label="$x_t$")
    _arrow(ax, (47, 31), (47, 37.5), label="$h_{t-1}$")
    _text(ax, (41, 14.7), "the previous action, $a_{t-1}$")
    _arrow(ax, (41, 16.7), memory.bottom)
    _arrow(ax, memory.right, (63.5, 26), (63.5, 44), stop.left)
    _arrow(ax, (63.5, 26), (63.5, 22), steer.left)
    _text(ax, (63.5, 34), "$[h_t, t]$", bbox=dict(fc="white", lw=0, pad=2), zorder=4)
    _arrow(ax, stop.bottom, steer.top, label=r"if $s_{t,2} \leq 0.5$")
    _arrow(ax, stop.right, halt.left)
    _arrow(ax, steer.right, move.left)
    loss = r"Training: $L = \gamma\, L_\mathrm{direction} + (1 - \gamma)\, L_\mathrm{stop}$"
    heavier = r"In $L_\mathrm{stop}$, a missed stop weighs $\lambda$ times as much as a false one."
    _box(ax, (60, 5.5), (118, 9.4), GREY, loss, heavier)


def _press(ax: Axes) -> None:
    _frame(ax, (1, 40), (119, 56.5), "Encoder: once for each instruction", BLUE)
    _frame(ax, (1, 0.5), (119, 38), "Decoder: at every step $t$", ORANGE)
    words = _box(ax, (14.5, 46), (23, 9), GREY, "Instruction", "“Go up the stairs …”")
    model = _box(ax, (44, 46), (28, 9), BLUE, "BERT or GPT", "pretrained on other text")
    lstm = _box(ax, (78, 46), (27, 9), BLUE, "Two-way LSTM", "learned with the agent")
    _text(ax, (105.5, 46), "$e_l$ stands for word $l$,\nand $h^e_l$ for it in context")
    _arrow(ax, words.right, model.left)
    _arrow(ax, model.right, lstm.left, label="$e_l$")
    seen = r"$s_t = \Sigma_j\ \gamma_{t,j}\, s_{t,j}$"
    look = _box(ax, (14, 20.5), (22, 9), ORANGE, "1. Look around", seen)
    update = r"$h_t = \mathrm{LSTM}([s_t, a_{t-1}],\ h_{t-1})$"
    memory = _box(ax, (45.5, 20.5), (31, 9), ORANGE, "2. Update the memory", update)
    heard = r"$z_t = \Sigma_l\ \alpha_l\, h^e_l$"
    read = _box(ax, (78, 20.5), (24, 9), ORANGE, "3. Attend to words", heard)
    mix = _box(ax, (108, 20.5), (18, 9), ORANGE, "4. Mix", "$z_t$ into $h_t$")
    _arrow(ax, look.right, memory.left, label="$s_t$")
    _arrow(ax, memory.right, read.left, label="$h_t$")
    _arrow(ax, read.right, mix.left, label="$z_t, h_t$")
    _arrow(ax, lstm.bottom, read.top, label="$h^e_l$")
    views = _box(ax, (14, 6.7), (22, 9), GREY, "Views $s_{t,j}$", "all round the agent")
    last = "The last move, $a_{t-1}$", "its view and its angles"
    move = _box(ax, (45.5, 6.7), (31, 9), GREY, *last)
    choice = _box(ax, (95, 6.7), (44, 9), RED, "Choose", "one softmax: the candidates and STOP")
    _arrow(ax, views.top, look.bottom)
    _arrow(ax, move.top, memory.bottom)
    _arrow(ax, mix.bottom, (108, 11.2))
    _arrow(ax, choice.left, move.right, label="next step", linestyle="--")
    _arrow(ax, mix.top, (108, 29), (14, 29), look.top, linestyle="--")
    _arrow(ax, (45.5, 29), memory.top, linestyle="--")
    _text(ax, (56, 31), "the mixture is the next step's $h_{t-1}$")


def _sampling(ax: Axes) -> None:
    rule = r"$a = \delta\, a^T + (1 - \delta)\, a^S$"
    coin = r"the coin $\delta$ is 1 with chance $\epsilon$"
    _text(ax, (60, 53.5), f"The move taken is {rule}, where {coin}.")
    _house(ax, 1, "Teacher forcing", r"$\epsilon = 1$", "abcde", "1111")
    _text(ax, (20, 10.5), "It never meets a mistake.")
    _house(ax, 41, "Student forcing", r"$\epsilon = 0$", "abxyz", "0000")
    _text(ax, (60, 10.5), "It may stray far from the route.")
    _house(ax, 81, "Stochastic sampling", r"$0 < \epsilon < 1$", "abxbcde", "101011")
    _text(ax, (100, 10.5), "It errs, and is led back.")
    key = {
        1: (BLUE, "-", "the teacher moves, $a^T$"),
        34: (ORANGE, "--", "the agent moves, $a^S$"),
        65: (GREEN, "-", "the target to learn: always the teacher's action"),
    }
    for x, (colour, style, meaning) in key.items():
        _arrow(ax, (x, 3), (x + 5, 3), color=colour, linestyle=style, linewidth=2.2)
        _text(ax, (x + 6, 3), meaning, ha="left")


def _house(ax: Axes, x: float, title: str, chance: str, walk: str, coins: str) -> None:
    """One training walk in a house whose route is a to e, and whose side passage is x, y, z."""
    spots = {name: (x + 4 + 7.5 * k, 23.0) for k, name in enumerate("abcde")}
    spots |= {"x": (x + 11.5, 33), "y": (x + 20, 38), "z": (x + 30, 38)}
    towards_goal = dict(zip("abcdxyz", "bcdebxy", strict=True))
    _frame(ax, (x, 7), (x + 38, 50), title, GREY)
    _text(ax, (x + 36, 47), chance, ha="right")
    for here, there in towards_goal.items():
        ax.plot(*zip(spots[here], spots[there], strict=True), "o-", c="#d0d0d0", lw=5, ms=10)
    ax.plot(*spots["e"], "*", color=INK, markersize=17)
    for here in dict.fromkeys(walk.replace("e", "")):
        target = spots[towards_goal[here]]
        _arrow(ax, spots[here], target, color=GREEN, shrinkB=16, linewidth=2.2)
    for (here, there), coin in zip(pairwise(walk), coins, strict=True):
        look = dict(color=BLUE) if coin == "1" else dict(color=ORANGE, linestyle="--")
        bend = "arc3,rad=0.6" if here + there in "abcde" else "arc3,rad=-0.45"
        _arrow(
            ax,
            spots[here],
            spots[there],
            connectionstyle=bend,
            shrinkA=6,
            shrinkB=6,
            linewidth=2.2,
            **look,
        )
    _text(ax, (x + 4, 26.5), "start")
    _text(ax, (x + 34, 26.5), "goal")
    _text(ax, (x + 19, 15), rf"$\delta$ = {', '.join(coins)}")


def _text(ax: Axes, at: Point, text: str, **style: Any) -> None:
    usual: dict[str, Any] = dict(
        size=POINTS, color=INK, ha="center", va="center", math_fontfamily="dejavusans"
    )
    ax.text(*at, text, parse_math=True, **usual | style)


def _plate(ax: Axes, corner: Point, size: Point, colour: str, tint: float, edge: float) -> None:
    """A rounded rectangle, filled with `colour` at the strength `tint`."""
    fill = sns.blend_palette(["white", colour], as_cmap=True)(tint)
    shape = "round,pad=0,rounding_size=1.2"
    ax.add_patch(FancyBboxPatch(corner, *size, boxstyle=shape, fc=fill, ec=colour, lw=edge))


def _frame(ax: Axes, low: Point, high: Point, title: str, colour: str) -> None:
    """A pale ground for the boxes that belong together."""
    _plate(ax, low, (high[0] - low[0], high[1] - low[1]), colour, tint=0.07, edge=0)
    _text(ax, (low[0] + 2, high[1] - 3), title, ha="left", weight="bold")


def _box(ax: Axes, middle: Point, size: Point, colour: str, title: str, *lines: str) -> Box:
    (x, y), across, up = middle, size[0] / 2, size[1] / 2
    _plate(ax, (x - across, y - up), size, colour, tint=0.2, edge=1.5)
    first = y + LINE * len(lines) / 2
    _text(ax, (x, first), title, weight="bold")
    for k, line in enumerate(lines, 1):
        _text(ax, (x, first - LINE * k), line)
    return Box((x - across, y), (x + across, y), (x, y + up), (x, y - up))


def _arrow(ax: Axes, *points: Point, label: str = "", **style: Any) -> None:
    """An arrow through `points`. The label goes above its first stretch, or right of it."""
    usual: dict[str, Any] = dict(
        arrowstyle="-|>", mutation_scale=15, color=PALE_INK, linewidth=1.5, zorder=3
    )
    course: dict[str, Any] = dict(path=Path(points))
    if len(points) == 2:  # only such an arrow can bend, or keep clear of its ends
        course = dict(posA=points[0], posB=points[1], shrinkA=0, shrinkB=0)
    ax.add_patch(FancyArrowPatch(**course | usual | style))
    (x0, y0), (x1, y1) = points[:2]
    if label and y0 == y1:
        _text(ax, ((x0 + x1) / 2, y0 + 2.2), label)
    elif label:
        _text(ax, (x0 + 1, (y0 + y1) / 2), label, ha="left")


# What draws each diagram, and its width and height.
DIAGRAMS: dict[str, tuple[Callable[[Axes], None], float, float]] = {
    "loop": (_loop, 120, 52),
    "l2stop": (_l2stop, 120, 57),
    "press": (_press, 120, 57),
    "sampling": (_sampling, 120, 56),
}
