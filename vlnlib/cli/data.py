"""`data status` and `data fetch`."""

import argparse
import os
from typing import Any

from vlnlib.cli.options import add_command
from vlnlib.errors import command


def declare(commands: Any) -> None:
    data = commands.add_parser("data", help="check or fetch the real data")
    actions = data.add_subparsers(required=True, metavar="status|fetch")
    sub = add_command(actions, "status", data_status, "verify the files on disk")
    sub.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all")
    sub = add_command(actions, "fetch", data_fetch, "download what is missing or damaged")
    sub.add_argument("datasets", nargs="*", metavar="DATASET", help="default: r2r map2seq-small")
    sub.add_argument(
        "--mirror",
        default=os.environ.get("VLN_MIRROR"),
        metavar="URL_OR_DIR",
        help="a copy of a data root to fetch from (default: $VLN_MIRROR)",
    )


def data_status(options: argparse.Namespace) -> int:
    from vlnlib.datasets.catalogue import REAL, files_of
    from vlnlib.datasets.download import data_files, fault
    from vlnlib.files import data_root

    print(f"Data root: {data_root()} (set VLN_DATA to change it)")
    failed = False
    for name in options.datasets or REAL:
        files = files_of(name)
        faults = {f: problem for f in files if (problem := fault(data_files()[f], data_root() / f))}
        print(f"{name}: {len(files) - len(faults)} of {len(files)} files verified")
        missing = [path for path, problem in faults.items() if problem == "missing"]
        for path in sorted(faults.keys() - missing[5:]):
            print(f"  {faults[path]}: {path}")
        if missing[5:]:
            print(f"  and {len(missing[5:])} more missing")
        if faults:
            print(f"  to mend: {command('data', 'fetch', name)}")
        # Not having fetched a data set is only a failure for one who asks about it.
        failed |= len(faults) > (0 if options.datasets else len(missing))
    return int(failed)


def data_fetch(options: argparse.Namespace) -> None:
    from vlnlib.datasets.catalogue import TERMS, files_of
    from vlnlib.datasets.download import STUDY_DATA, data_files, fault, fetch
    from vlnlib.files import data_root
    from vlnlib.progress import progress

    files = sorted({f for name in options.datasets or STUDY_DATA for f in files_of(name)})
    print("These files come under their owners' terms:")
    for prefix, terms in TERMS.items():
        if any(path.startswith(prefix) for path in files):
            print(f"- {terms}", flush=True)
    needed = [data_files()[path] for path in files if fault(data_files()[path], data_root() / path)]
    for source in progress(iterable=needed, desc="fetching", unit="file"):
        fetch(source, options.mirror)
    print(f"Fetched {len(needed)} files; all {len(files)} are verified in {data_root()}")
