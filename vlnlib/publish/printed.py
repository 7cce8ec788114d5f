"""What `findings` and `results` print about the published runs, worked out in advance.

Working it out means importing PyTorch and reading hundreds of runs. The saved text is used only
while nothing that it rests on has changed, and a test holds it to what the commands compute.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from vlnlib.definitions import is_released, on_disk
from vlnlib.files import (
    PACKAGE,
    cache_root,
    digest,
    read_json,
    read_text,
    shipped,
    write_atomically,
)
from vlnlib.registry import PLUGS

FILE = "printed.json"
COMMANDS = ("findings", "findings --json", "results")


def saved_text(arguments: Sequence[str]) -> str | None:
    """What this command would print, if that is known without running it."""
    command, path = " ".join(arguments), shipped("results") / FILE
    if command not in COMMANDS or os.environ.get(PLUGS) or not path.exists():
        return None
    if command == "results" and any(cache_root().glob("runs/study/[!.]*")):
        return None  # the user's own runs are listed too
    saved, unedited = read_json(path), all(is_released(*x) for x in on_disk().items())
    return saved[command] if unedited and saved["made_from"] == _made_from() else None


def _made_from() -> str:
    code = [read_text(path) for path in sorted(PACKAGE.glob("analysis/*.py"))]
    runs = sorted(path.name for path in shipped("results").glob("study/[!.]*"))
    return digest([code, runs])[:16]


def content() -> bytes:
    """What the file should hold now. Each command runs afresh, as a new user's would."""
    printed = {"made_from": _made_from()}
    with tempfile.TemporaryDirectory() as empty:
        settings = os.environ | {"VLN_CACHE": empty, PLUGS: ""}
        for command in COMMANDS:
            program = f"from vlnlib.cli import main; raise SystemExit(main({command.split()}))"
            output = subprocess.check_output([sys.executable, "-c", program], env=settings)
            printed[command] = output.decode().replace(os.linesep, "\n")
    return f"{json.dumps(printed, indent=1, ensure_ascii=False)}\n".encode()


def refresh_printed() -> None:
    write_atomically(shipped("results") / FILE, content())
