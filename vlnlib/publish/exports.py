"""A notebook's tables and figures as files, each of which says where its numbers come from."""

import base64
import csv
import io
import re
from functools import cache
from pathlib import Path
from textwrap import fill

import nbformat
from matplotlib.figure import Figure
from nbformat import NotebookNode
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pypdf import PdfReader, PdfWriter, Transformation

from vlnlib.outputs import FILES, without_formulas
from vlnlib.publish.exhibits import Exhibit, exhibits_of
from vlnlib.publish.folder import OutFolder
from vlnlib.publish.notebooks import kept

SUFFIXES = {"table": ("csv", "tex"), "figure": ("pdf", "png")}
WHOSE = {"paper": "a paper's", "both": "ours and a paper's", "": "not stated"}


def file_of(stem: str, exhibit: Exhibit, suffix: str) -> str:
    return f"{exhibit.kind}s/{stem}/{exhibit.name}.{suffix}"


def save_executed(out: OutFolder, name: str, notebook: NotebookNode) -> None:
    """Write a notebook that a kernel has just executed, and its tables and figures."""
    export(out, Path(name).stem, notebook)
    out.write(name, f"{nbformat.writes(notebook)}\n".encode())


def export(out: OutFolder, stem: str, notebook: NotebookNode) -> None:
    """Write each table and figure under its name."""
    pdfs, files = _unpack(notebook), {}
    for exhibit in exhibits_of(notebook):
        texts, contents = kept(exhibit.output), {}
        if "csv" in texts:
            contents["csv"] = _csv(texts["csv"], exhibit)
        if "tex" in texts:
            comments = (f"% {line}\n" for line in _about(exhibit).splitlines())
            contents["tex"] = ("".join(comments) + texts["tex"]).encode()
        if pdf := pdfs.get(id(exhibit.output)):
            contents["pdf"] = _pdf(pdf, exhibit)
        elif exhibit.kind == "figure":
            contents["png"] = _png(base64.b64decode(exhibit.output.data["image/png"]), exhibit)
        for suffix, content in contents.items():
            files[file_of(stem, exhibit, suffix)] = content
    for older in _earlier_files(out, stem) - set(files):
        out.remove(older)
    for file, content in files.items():
        out.write(file, content)


def _unpack(notebook: NotebookNode) -> dict[int, bytes]:
    """Take out the files that outputs carry, and give the PDFs by the `id` of their output.

    The rest is a little text. It stays in the notebook, so that saved outputs can be exported too.
    """
    pdfs = {}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        for part, content in output.get("data", {}).pop(FILES, {}).items():
            if part == "pdf":
                pdfs[id(output)] = base64.b64decode(content)
            else:
                output.metadata.setdefault("vlnlib", {})[part] = base64.b64decode(content).decode()
    return pdfs


def _earlier_files(out: OutFolder, stem: str) -> set[str]:
    """What the runner wrote for this notebook before. A stored folder may have numbered files."""
    own = re.compile(rf"(tables|figures)/{re.escape(stem)}(/.+|_\d\d\.\w+)")
    return set(filter(own.fullmatch, out.written))


def _about(exhibit: Exhibit) -> str:
    return f"{exhibit.caption}\n{exhibit.provenance}".strip()


def _csv(text: str, exhibit: Exhibit) -> bytes:
    """With more columns, since a CSV file can hold no comment."""
    more = {"caution": exhibit.caution} if exhibit.caution else {}
    more["numbers"] = WHOSE.get(exhibit.source, exhibit.source)
    more |= {"profile": exhibit.profile, "split": exhibit.split}
    (header, *rows), file = [*csv.reader(io.StringIO(text, newline=""))] or [[]], io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*header, *more])
    writer.writerows([*row, *more.values()] for row in rows)
    return without_formulas(file.getvalue()).encode()


def _pdf(pdf: bytes, exhibit: Exhibit) -> bytes:
    writer, file = PdfWriter(clone_from=io.BytesIO(pdf)), io.BytesIO()
    page, line = writer.pages[0], PdfReader(io.BytesIO(_line(exhibit.provenance, "pdf"))).pages[0]
    page.merge_transformed_page(
        line, Transformation().translate(ty=-line.mediabox.height), True, True
    )
    page.compress_content_streams()
    writer.add_metadata({"/Title": exhibit.name, "/Subject": _about(exhibit)})
    writer.write(file)
    return file.getvalue()


def _png(png: bytes, exhibit: Exhibit) -> bytes:
    picture, line = (Image.open(io.BytesIO(x)) for x in (png, _line(exhibit.provenance, "png")))
    size = (max(picture.width, line.width), picture.height + line.height)
    both, info, file = Image.new("RGB", size, "white"), PngInfo(), io.BytesIO()
    both.paste(picture, (0, 0), picture.convert("RGBA"))
    both.paste(line, (0, picture.height))
    info.add_text("Description", _about(exhibit))
    both.save(file, "png", pnginfo=info, compress_level=3)
    return file.getvalue()


@cache
def _line(text: str, suffix: str) -> bytes:
    """A picture of some small text, to go under a figure."""
    figure, file = Figure(), io.BytesIO()
    figure.text(0, 0, fill(text, 130), size=7, color="0.35", parse_math=False)
    figure.savefig(file, format=suffix, dpi=110, bbox_inches="tight", pad_inches=0.04)
    return file.getvalue()
