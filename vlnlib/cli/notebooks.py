"""The commands about notebooks: `run`, `book`, `notebooks` and `slides`."""

import argparse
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

    sub = add_command(commands, "book", book, "build the study's book from its saved outputs")
    sub.add_argument(
        "--out", type=Path, default=Path("out/book"), metavar="DIR", help="default: out/book"
    )

    about = "copy out the notebooks, the manual and its example programs"
    sub = add_command(commands, "notebooks", copy_notebooks, about)
    sub.add_argument("folder", type=Path, metavar="DIR")
    kind = sub.add_mutually_exclusive_group()
    kind.add_argument("--student", action="store_true", help="without answers or outputs")
    kind.add_argument("--solutions", action="store_true", help="with the assignments solved")
    sub.add_argument("--wheel", action="store_true", help="add the file that installs vlnlib")

    sub = add_command(commands, "slides", slides, "build the slides for a 90-minute class")
    sub.add_argument("file", type=Path, metavar="FILE.html")
    sub.add_argument("--deck", type=Path, metavar="FILE.md", help="your own copy of slides.md")
    sub.add_argument("--notebooks", type=Path, metavar="DIR", help="take these executed copies")


def run(options: argparse.Namespace) -> None:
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
        options.dry_run,
        **how(options),
    )


def book(options: argparse.Namespace) -> None:
    from vlnlib.publish.book import write_saved_book

    write_saved_book(out := options.out.resolve())
    print(f"To read the book, open {out / 'index.html'}")


def copy_notebooks(options: argparse.Namespace) -> None:
    from vlnlib.files import write_atomically
    from vlnlib.publish.students import build_wheel, handout

    folder, files = options.folder, handout(options.student, options.solutions)
    if options.wheel:
        wheel, content = build_wheel()
        files[wheel] = content
    if taken := [folder / name for name in files if (folder / name).exists()]:
        raise VLNError(f"{taken[0]} exists already, so nothing was copied; choose another folder")
    for name, content in files.items():
        write_atomically(folder / name, content)
    print(f"Copied the notebooks, the assignments and the manual to {folder}.")
    print(f"The example programs are in {folder / 'docs' / 'examples'}.")
    if options.wheel:
        print(f"Hand out {wheel} too: a notebook's first code cell installs it where it is needed.")
    print(f"To work on the notebooks: {python('jupyter', 'lab', folder.resolve())}")


def slides(options: argparse.Namespace) -> None:
    from vlnlib.files import read_text, shipped, write_atomically
    from vlnlib.publish.slides import MARK, deck_page

    file, source = options.file, shipped("notebooks")
    if file.suffix != ".html":
        raise VLNError(f"{file}: the name must end in .html")
    if file.exists() and MARK not in read_text(file):
        raise VLNError(f"{file} exists, and this command did not write it; choose another name")
    page = deck_page(options.deck or source / "slides.md", options.notebooks or source)
    write_atomically(file, page.encode())
    print(f"Open {file.resolve()} in a browser. Press S there for the speaker's notes.")
