"""Commands to suggest, written so that they work as pasted."""

import os
import shlex
import subprocess
import sys
from pathlib import Path


def quoted(*words: object) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(word) for word in words])


def lab_command(folder: Path) -> str:
    """It names this interpreter, because `make` does not put its environment on the PATH."""
    return quoted(sys.executable, "-m", "jupyter", "lab", folder.resolve())
