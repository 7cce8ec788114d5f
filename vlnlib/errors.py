"""The errors that are shown without a traceback, and the commands that they suggest."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class VLNError(Exception):
    """Something the user can mend. The message names the file or parameter."""

    def _render_traceback_(self) -> list[str]:
        """IPython and Jupyter show these lines in place of the traceback."""
        return [f"{type(self).__name__}: {self}"]


class MissingData(VLNError):
    """A file of a real data set is missing or damaged, and `data fetch` will replace it."""


@contextmanager
def if_interrupted(message: str) -> Iterator[None]:
    """IPython and Jupyter show `message` in place of the traceback of an interrupt."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["_render_traceback_"] = lambda: [message]
        raise


def command(*words: object) -> str:
    """`python -m vlnlib` and `words`, ready to paste: the Python is the one that is running."""
    return python("vlnlib", *words)


def python(module: str, *words: object) -> str:
    return quoted(sys.executable, "-m", module, *words)


def quoted(*words: object) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(word) for word in words])


def require(package: str, option: str) -> None:
    if not find_spec(package):
        raise VLNError(f"{option} needs one more package: {python('pip', 'install', package)}")
