"""What the notebooks' outputs and the runner agree on, and text that stays text in them."""

import csv
import io
import re
from collections.abc import Iterable

BATCH = "VLN_BATCH"  # set in the runner's kernels: widgets are static, and outputs carry FILES
FILES = "application/vnd.vlnlib.files+json"  # "csv" and "tex", or "pdf" and "title", in base 64
SHOW_TEXT = "VLN_SHOW_TEXT"  # set there too if the data sets' sentences may be printed
# An underscore inside a word means nothing, and brackets only begin a link if more follows them.
MARKUP = re.compile(r"[\\`*<>&$|~^#{]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|:(?=//)")
FORMULA = re.compile(r"\s*[-+=@]")  # how a cell begins that a spreadsheet would compute
NUMBER = re.compile(r"-|[-+]?(inf|[\d.]+(e[-+]?\d+)?)( \[-?[\d.]+, -?[\d.]+\])?")


def plain(text: str) -> str:
    """One line that shows `text` as it is, both in Markdown and between two HTML tags."""
    return MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def joined(texts: Iterable[str]) -> str:
    """The different texts with "and" between them. Empty ones are left out."""
    return " and ".join(dict.fromkeys(filter(None, texts)))


def without_formulas(table: str) -> str:
    """A CSV table with an apostrophe before each text that a spreadsheet would compute.

    A number, with or without its interval, stays as it is.
    """
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell for cell in row]
        for row in csv.reader(io.StringIO(table, newline=""))
    )
    return file.getvalue()
