"""The study's methods, one file each: how the agent is built, its settings, and its experiments.

They are declared with the same functions as a user's would be.
"""

from vlnlib.recipes import baselines, crossed, drawn, l2stop, observations, pictures, press, scout  # noqa: F401
from vlnlib.registry import seal

seal(__name__)
