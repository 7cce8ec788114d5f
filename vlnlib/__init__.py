"""Data sets, environments, models and metrics for a study of L2STOP and PRESS."""

__version__ = "0.1.0"
