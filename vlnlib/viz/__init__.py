"""Plots, maps and tables for the notebooks. Nothing else in vlnlib imports matplotlib."""

from vlnlib.viz.charts import plot_curves, plot_differences, plot_lines, plot_scores
from vlnlib.viz.maps import plot_paths, plot_world
from vlnlib.viz.pictures import plot_attention, plot_matrix, plot_panorama, plot_places
from vlnlib.viz.text import describe, say, score_table, show_source
from vlnlib.viz.theme import use_theme

__all__ = [
    "describe",
    "plot_attention",
    "plot_curves",
    "plot_differences",
    "plot_lines",
    "plot_matrix",
    "plot_panorama",
    "plot_paths",
    "plot_places",
    "plot_scores",
    "plot_world",
    "say",
    "score_table",
    "show_source",
    "use_theme",
]
