"""Download, verify and read the data into one `Graph` type and one `Episode` type."""

from vlnlib.datasets.catalogue import load_dataset
from vlnlib.datasets.types import Dataset, Episode, Graph

__all__ = ["Dataset", "Episode", "Graph", "load_dataset"]
