"""Sliders over recorded results. Nothing is trained or walked again."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from vlnlib.analysis import stopping
from vlnlib.analysis.intervals import Estimate
from vlnlib.analysis.provenance import describe
from vlnlib.analysis.statistics import estimate
from vlnlib.errors import VLNError
from vlnlib.study import Run, summarise
from vlnlib.viz.export import label_figure
from vlnlib.viz.theme import colours, labels, legend, palette
from vlnlib.viz.widgets.markup import Texts, data_address, paragraph, table, with_unit
from vlnlib.viz.widgets.panel import Json, Panel

Curves = dict[str, dict[float, Estimate]]


class _Slider(Panel):
    """`drawn` curves are plotted against the setting; they and the `listed` ones are read off."""

    size = (7.0, 2.8)

    def __init__(
        self,
        setting: str,
        start: float,
        drawn: Curves,
        listed: Curves,
        inks: Mapping[str, str],
        runs: Sequence[Run],
        split: str,
        lead: str = "",
    ) -> None:
        self.inks, self.runs, self.split = list(inks.values()), runs, split
        self.setting, self.drawn, self.listed = setting, drawn, drawn | listed
        self.about = lead + describe(runs, split)
        self.values = sorted(next(iter(drawn.values())))
        self.start = min(self.values, key=lambda value: abs(value - start))

    # Its letters stay text, and its ids are the same each time.
    @rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False})
    def opening(self) -> Json:
        """One picture of the curves, and for each value its place across it and its readings."""
        figure, svg = Figure((4.8, 2.9)), io.BytesIO()
        figure.set_layout_engine("none")
        ax = self._plot(figure.add_axes((0.12, 0.16, 0.86, 0.81)))
        figure.savefig(svg, format="svg", metadata={"Date": None})
        across = ax.transData + figure.transFigure.inverted()
        stops = [
            {
                "text": f"{self.setting} = {value}",
                "across": round(float(across.transform((value, 0))[0]), 4),
                "readings": [str(curve[value]) for curve in self.listed.values()],
            }
            for value in self.values
        ]
        return {
            "kind": "slider",
            "setting": self.setting,
            "picture": data_address(svg.getvalue(), "svg+xml"),
            "names": [with_unit(name) for name in self.listed],
            "colours": [to_hex(colour) for colour in self.inks],
            "stops": stops,
            "start": self.values.index(self.start),
            "note": self.about,
        }

    def recording(self) -> Json:
        return {"opening": self.opening(), "answers": {}}

    def draw_still(self, figure: Figure) -> Texts:
        ax = self._plot(figure.add_axes((0.1, 0.18, 0.6, 0.78)))
        ax.axvline(self.start, color="black", linewidth=0.8)
        legend(ax)
        label_figure(self.runs, self.split, figure)
        rows = [(with_unit(name), curve[self.start]) for name, curve in self.listed.items()]
        header = [f"{self.setting} = {self.start}", "mean [95% interval]"]
        return Texts(table(header, rows), paragraph(self.about))

    def _plot(self, ax: Axes) -> Axes:
        for (name, curve), colour in zip(self.drawn.items(), self.inks, strict=True):
            mean, low, high = np.array([curve[value] for value in self.values]).T
            ax.plot(self.values, mean, ".-", color=colour, label=name.replace(" [", "\n["))
            ax.fill_between(self.values, low, high, color=colour, alpha=0.12)
        ax.set(xlabel=self.setting, ylabel="score (%)", ylim=(0, None))
        return ax


class ThresholdSlider(_Slider):
    """Street agents' TC at each recorded stop threshold."""

    def __init__(self, runs: Sequence[Run], split: str = "dev") -> None:
        curves = {
            text: {x: estimate(tc) for x, tc in stopping.at_thresholds(runs, name, split).items()}
            for name, text in labels(runs).items()
        }
        lead = "Task completion (TC), in percent; "
        super().__init__("threshold", 0.5, curves, {}, colours(runs), runs, split, lead)


class EpsilonSlider(_Slider):
    """The scores of room runs that differ in their ε."""

    def __init__(self, runs: Sequence[Run], split: str = "val_unseen") -> None:
        epsilon = {run.experiment: run.config.epsilon for run in runs}
        kinds = {(r.config.setting, r.trained, r.config.epsilon_schedule) for r in runs}
        if len(set(epsilon.values())) < len(epsilon) or kinds != {("rooms", True, "constant")}:
            raise VLNError(f"need room experiments, each with another constant ε; got {epsilon}")
        summary = summarise(runs, split)[list(Estimate._fields)]
        drawn, listed = (
            {
                m: {x: Estimate(*summary.loc[name, m]) for name, x in epsilon.items()}
                for m in metrics
            }
            for metrics in (("SPL", "SR", "OSR"), ("TL", "NE"))
        )
        super().__init__("ε", 0.6, drawn, listed, palette(drawn), runs, split)
