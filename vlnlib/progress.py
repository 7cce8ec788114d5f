"""Progress reports that suit where they are shown. VLN_QUIET turns off all but `announce`."""

import os
import sys
import warnings
from typing import Any

from tqdm import tqdm

line = 0  # the terminal line of this process's bars; each worker has its own


def progress(**options: Any) -> "tqdm[Any]":
    """A bar on stderr: live in a terminal or a notebook, and twice a minute in a log."""
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        mininterval=0.5 if live else 30,
        maxinterval=60,
        position=line if live else 0,
        leave=False,
        disable=bool(os.environ.get("VLN_QUIET")),
        **options,
    )


def announce(message: str) -> None:
    print(f"\r\033[K{message}" if sys.stdout.isatty() else message, flush=True)


def say(message: str) -> None:
    if not os.environ.get("VLN_QUIET"):
        announce(message)


def plain_warnings() -> None:
    """Show each warning as one line on stderr, without its place in the source."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
