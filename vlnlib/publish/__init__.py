"""Executing the notebooks, and turning them into pages. A student never needs to read this."""
