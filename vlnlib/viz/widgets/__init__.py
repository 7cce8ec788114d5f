"""Widgets for JupyterLab. In a batch run each shows its static twin: its first view."""
