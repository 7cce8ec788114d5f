"""Sliders over recorded results. Nothing is trained or walked again."""

from collections.abc import Mapping, Sequence

import ipywidgets as ui
import numpy as np
from matplotlib.figure import Figure

from vlnlib.analysis import stopping
from vlnlib.analysis.intervals import Estimate
from vlnlib.analysis.provenance import describe
from vlnlib.analysis.statistics import estimate
from vlnlib.errors import VLNError
from vlnlib.study import Run, summarise
from vlnlib.viz.export import label_figure
from vlnlib.viz.theme import colours, labels, legend, palette
from vlnlib.viz.widgets.panel import Panel, Texts, paragraph, table, with_unit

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
        values = sorted(next(iter(drawn.values())))
        first = min(values, key=lambda value: abs(value - start))
        self.slider = ui.SelectionSlider(
            options=values, value=first, description=setting, continuous_update=False
        )
        self.slider.observe(self.refresh, "value")
        super().__init__([self.slider])

    def draw(self, figure: Figure) -> Texts:
        ax, x, chosen = (
            figure.add_axes((0.1, 0.18, 0.6, 0.78)),
            self.slider.options,
            self.slider.value,
        )
        for (name, curve), colour in zip(self.drawn.items(), self.inks, strict=True):
            mean, low, high = np.array([curve[value] for value in x]).T
            ax.plot(x, mean, ".-", color=colour, label=name.replace(" [", "\n["))
            ax.fill_between(x, low, high, color=colour, alpha=0.12)
        ax.axvline(chosen, color="black", linewidth=0.8)
        ax.set(xlabel=self.setting, ylabel="score (%)", ylim=(0, None))
        legend(ax)
        label_figure(self.runs, self.split, figure)
        rows = [(with_unit(name), curve[chosen]) for name, curve in self.listed.items()]
        header = [f"{self.setting} = {chosen}", "mean [95% interval]"]
        return Texts(table(header, rows), paragraph(self.about))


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
