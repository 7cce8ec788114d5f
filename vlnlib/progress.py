"""Progress reports that suit where they are shown. VLN_QUIET turns off all but `announce`."""

import os
import sys
import warnings
from typing import Any

from tqdm import tqdm

line: int | None = 0  # the terminal line of this process's bars, or None if it may draw none


def in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


def progress(**options: Any) -> "tqdm[Any]":
    """A bar: live in a terminal or a notebook, and twice a minute in a log.

    It goes to stderr, except in a notebook, which would keep a red box where the bar has been.
    """
    live = sys.stderr.isatty() or in_notebook()
    return tqdm(
        file=sys.stdout if in_notebook() else sys.stderr,
        mininterval=0.5 if live else 30,
        maxinterval=60,
        position=line if live else 0,
        leave=False,
        disable=line is None or bool(os.environ.get("VLN_QUIET")),
        **options,
    )


def announce(message: str) -> None:
    """Print a line above any bars."""
    if in_notebook():
        tqdm.write(message)
    else:
        print(f"\r\033[K{message}" if sys.stdout.isatty() else message, flush=True)


def say(message: str) -> None:
    if not os.environ.get("VLN_QUIET"):
        announce(message)


def plain_warnings() -> None:
    """Show each warning as one line on stderr, without its place in the source."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
