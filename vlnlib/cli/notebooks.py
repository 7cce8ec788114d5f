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
    sub.add_argument("--student", action="store_true", help="without answers, solutions or outputs")
    sub.add_argument("--wheel", action="store_true", help="add the file that installs vlnlib")


def run(options: argparse.Namespace) -> None:
    _skip_slow_import()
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
    _skip_slow_import()
    import nbformat

    from vlnlib.files import shipped, write_atomically
    from vlnlib.publish.notebooks import find_notebooks, load
    from vlnlib.publish.students import build_wheel, for_students

    def content(path: Path) -> bytes:
        if options.student:
            return f"{nbformat.writes(for_students(load(path)))}\n".encode()
        return path.read_bytes()

    source = shipped("notebooks")
    lessons, assignments = find_notebooks(source), find_notebooks(source / "assignments")
    files = {options.folder / x.relative_to(source): content(x) for x in lessons + assignments}
    if options.wheel:
        name, wheel = build_wheel()
        files[options.folder / name] = wheel
    if taken := [target for target in files if target.exists()]:
        raise VLNError(f"{taken[0]} exists already, so nothing was copied; choose another folder")
    for target, data in files.items():
        write_atomically(target, data)
    print(f"Copied {len(lessons)} notebooks and {len(assignments)} assignments.")
    if options.wheel:
        print(f"Hand out {name} with them: their first code cell installs it where it is needed.")
    print(f"To work on them: {python('jupyter', 'lab', options.folder.resolve())}")


def _skip_slow_import() -> None:
    """nbformat imports jsonschema, which spends seconds on this optional grammar for addresses."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
