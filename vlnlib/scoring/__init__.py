"""Scoring anyone's trajectories from their files, and refusing those that no agent could walk."""

from vlnlib.scoring.episodes import with_annotations
from vlnlib.scoring.paths import read_paths, score_file

__all__ = ["read_paths", "score_file", "with_annotations"]
