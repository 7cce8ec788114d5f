"""Plots, maps, tables and widgets for the notebooks."""

from vlnlib.analysis.provenance import describe
from vlnlib.outputs import plain
from vlnlib.viz.cases import explain_episode, plot_episode, show_case
from vlnlib.viz.charts import (
    plot_breakdown,
    plot_curves,
    plot_differences,
    plot_gains,
    plot_lines,
    plot_scores,
    plot_sweep,
)
from vlnlib.viz.diagrams import plot_diagram
from vlnlib.viz.export import label_figure, may_quote
from vlnlib.viz.findings import plot_findings, show_findings
from vlnlib.viz.first_person import plot_walk
from vlnlib.viz.maps import plot_paths, plot_world
from vlnlib.viz.mechanisms import plot_novelty, plot_recovery, plot_trade
from vlnlib.viz.pictures import (
    plot_attention,
    plot_image,
    plot_matrix,
    plot_panorama,
    plot_places,
    plot_views,
)
from vlnlib.viz.saving import save
from vlnlib.viz.stopping import (
    oracle_table,
    outcome_table,
    plot_outcomes,
    plot_stop_probability,
    plot_thresholds,
)
from vlnlib.viz.text import (
    caption,
    introduce,
    needs_data,
    protocol,
    say,
    say_verdicts,
    score_table,
    show_paper,
    show_source,
)
from vlnlib.viz.theme import use_theme
from vlnlib.viz.widgets.game import BeTheAgent
from vlnlib.viz.widgets.player import EpisodePlayer, OwnInstruction
from vlnlib.viz.widgets.playground import MetricPlayground
from vlnlib.viz.widgets.sliders import EpsilonSlider, ThresholdSlider

__all__ = [
    "BeTheAgent", "EpisodePlayer", "EpsilonSlider", "MetricPlayground", "OwnInstruction",
    "ThresholdSlider", "caption", "describe", "explain_episode", "introduce", "label_figure",
    "may_quote", "needs_data", "oracle_table", "outcome_table", "plain", "plot_attention",
    "plot_breakdown", "plot_curves", "plot_diagram", "plot_differences",
    "plot_episode", "plot_findings", "plot_gains", "plot_image", "plot_lines", "plot_matrix",
    "plot_novelty", "plot_outcomes", "plot_panorama", "plot_paths", "plot_places", "plot_recovery",
    "plot_scores", "plot_stop_probability", "plot_sweep", "plot_thresholds", "plot_trade",
    "plot_views", "plot_walk", "plot_world", "protocol", "save", "say", "say_verdicts",
    "score_table", "show_case", "show_findings", "show_paper", "show_source", "use_theme",
]  # fmt: skip
