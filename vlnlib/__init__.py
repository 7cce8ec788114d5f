"""Data sets, environments, models and metrics for a study of L2STOP and PRESS."""

import sys

from vlnlib.loaded import Watcher

__version__ = "0.3.0"

sys.meta_path.insert(0, Watcher())  # so that a run's key can tell if the library has been patched
