"""Where a table's or a figure's numbers come from, and writing that into its file."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from textwrap import fill

from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pypdf import PdfReader, PdfWriter, Transformation

from vlnlib.outputs import joined, without_formulas

SUFFIXES = {"table": ("csv", "tex"), "figure": ("pdf", "png")}
SOURCES = {
    "ours": "Our numbers, not a paper's.",
    "paper": "A paper's numbers, not ours.",
    "both": "Our numbers, beside a paper's.",
    "illustration": "An illustration, not a result.",
    "": "It is not stated whose numbers these are.",
}
WHOSE = {"paper": "a paper's", "both": "ours and a paper's", "": "not stated"}


@dataclass(frozen=True)
class Attribution:
    name: str
    caption: str
    source: str  # a key of SOURCES
    profile: str
    split: str
    caution: str  # such as which of its runs did not learn

    @property
    def provenance(self) -> str:
        about = f"{SOURCES[self.source]} Profile: {self.profile}. Split: {self.split}."
        return f"{about} {self.caution}".strip()

    @property
    def description(self) -> str:
        return f"{self.caption}\n{self.provenance}".strip()


def of_runs(groups: Sequence[dict[str, str]]) -> dict[str, str]:
    """An attribution's profile, split and caution, from what `analysis.provenance` gives."""
    if not groups:
        return {"profile": "not stated", "split": "not stated", "caution": ""}
    cautions = []
    if remarks := joined(group["remarks"] for group in groups):
        cautions.append(f"Remark: {remarks}.")
    if failed := dict.fromkeys(x for group in groups for x in group["failed"].split("; ") if x):
        cautions.append(f"Did not learn: {'; '.join(failed)}.")
    return {
        "profile": joined(group["profile"] for group in groups) or "none",
        "split": joined(f"{group['data']} {group['split']}" for group in groups),
        "caution": " ".join(cautions),
    }


def attributed(content: bytes, suffix: str, about: Attribution, shown: str) -> bytes:
    """The file with its attribution added. `shown` is the text to print under a figure."""
    if suffix == "csv":
        return _csv(content.decode(), about)
    if suffix == "tex":
        return "".join(f"% {line}\n" for line in about.description.splitlines()).encode() + content
    return _pdf(content, about, shown) if suffix == "pdf" else _png(content, about, shown)


def _csv(text: str, about: Attribution) -> bytes:
    """With more columns, since a CSV file can hold no comment."""
    more = {"caution": about.caution} if about.caution else {}
    more["numbers"] = WHOSE.get(about.source, about.source)
    more |= {"profile": about.profile, "split": about.split}
    (header, *rows), file = [*csv.reader(io.StringIO(text, newline=""))] or [[]], io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*header, *more])
    writer.writerows([*row, *more.values()] for row in rows)
    return without_formulas(file.getvalue()).encode()


def _pdf(pdf: bytes, about: Attribution, shown: str) -> bytes:
    writer, file = PdfWriter(clone_from=io.BytesIO(pdf)), io.BytesIO()
    page = writer.pages[0]
    if shown:
        text = PdfReader(io.BytesIO(_text(shown, "pdf", page.mediabox.width / 72, 72))).pages[0]
        below = Transformation().translate(ty=-text.mediabox.height)
        page.merge_transformed_page(text, below, over=True, expand=True)
    page.compress_content_streams()
    writer.add_metadata({"/Title": about.name, "/Subject": about.description})
    writer.write(file)
    return file.getvalue()


def _png(png: bytes, about: Attribution, shown: str) -> bytes:
    picture = Image.open(io.BytesIO(png))
    dpi = round(picture.info.get("dpi", (100, 100))[0]) or 100
    text = Image.open(io.BytesIO(_text(shown, "png", picture.width / dpi, dpi)))
    size = (max(picture.width, text.width), picture.height + text.height)
    both, info, file = Image.new("RGB", size, "white"), PngInfo(), io.BytesIO()
    both.paste(picture, (0, 0), picture.convert("RGBA"))
    both.paste(text, (0, picture.height))
    info.add_text("Description", about.description)
    both.save(file, "png", pnginfo=info, compress_level=3, dpi=(dpi, dpi))
    return file.getvalue()


@cache
def _text(text: str, suffix: str, inches: float, dpi: int) -> bytes:
    """A picture of some small text, to go under a figure that is so many inches wide."""
    figure, file = Figure(), io.BytesIO()
    lines = (fill(line, max(40, int(14 * inches))) for line in text.splitlines())
    figure.text(0, 0, "\n".join(lines), size=9, color="0.25", parse_math=False)
    figure.savefig(file, format=suffix, dpi=dpi, bbox_inches="tight", pad_inches=0.04)
    return file.getvalue()
