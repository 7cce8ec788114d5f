"""`book` makes the study's book from the outputs that are saved in the notebooks."""

import argparse
import sys
from pathlib import Path
from typing import Any

from vlnlib.cli.options import add_command


def declare(commands: Any) -> None:
    sub = add_command(commands, "book", book, "build the study's book from its saved outputs")
    sub.add_argument(
        "--out", type=Path, default=Path("out/book"), metavar="DIR", help="default: out/book"
    )


def book(options: argparse.Namespace) -> None:
    # nbformat imports jsonschema, which spends seconds on this optional grammar for addresses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from vlnlib.publish.book import write_saved_book

    write_saved_book(out := options.out.resolve())
    print(f"To read the book, open {out / 'index.html'}")
