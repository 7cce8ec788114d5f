"""`run` executes the notebooks, and `notebooks` copies them out."""

import argparse
import sys
from pathlib import Path
from typing import Any

from vlnlib.cli.options import add_command, how, training_options
from vlnlib.errors import VLNError, python


def declare(commands: Any) -> None:
    sub = add_command(commands, "run", run, "execute the study's notebooks")
    training_options(sub, "a notebook parameter")
    sub.add_argument("--only", nargs="+", default=[], metavar="NN", help="such as: 04 07")
    sub.add_argument("--out", type=Path, metavar="DIR", help="default: out/PROFILE")
    sub.add_argument("--notebooks", type=Path, metavar="DIR", help="execute your own copies")
    sub.add_argument("--publish", action="store_true", help="update notebooks/ and results/")

    sub = add_command(commands, "notebooks", copy_notebooks, "copy the notebooks out to work on")
    sub.add_argument("folder", type=Path, metavar="DIR")


def run(options: argparse.Namespace) -> None:
    # nbformat imports jsonschema, which spends seconds on this optional grammar for addresses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from vlnlib.publish.runner import run_study

    out = options.out or Path("out") / options.profile
    overrides = dict(options.p)
    run_study(
        options.profile,
        options.only,
        overrides,
        out,
        options.notebooks,
        options.publish,
        **how(options),
    )


def copy_notebooks(options: argparse.Namespace) -> None:
    from vlnlib.files import shipped, write_atomically

    copies = {
        options.folder / path.name: path for path in sorted(shipped("notebooks").glob("*.ipynb"))
    }
    if taken := [target for target in copies if target.exists()]:
        raise VLNError(f"{taken[0]} exists already, so nothing was copied; choose another folder")
    for target, source in copies.items():
        write_atomically(target, source.read_bytes())
    lab = python("jupyter", "lab", options.folder.resolve())
    print(f"Copied {len(copies)} notebooks. To work on them: {lab}")
