"""Data sets, environments, models and metrics for a study of L2STOP and PRESS."""

import sys

from vlnlib.loaded import Watcher
from vlnlib.moved import OldPlaces

__version__ = "0.3.0"

sys.meta_path.insert(0, Watcher())
sys.meta_path.append(OldPlaces())
