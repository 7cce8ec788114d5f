"""Widgets for notebooks and the book. `panel.py` says how Python and the browser share the work."""
