"""`python -m vlnlib`. Each command imports what it needs, so that the light ones start fast."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

from vlnlib import __version__
from vlnlib.cli import compare, data, features, listings, notebooks, runs, score, speak, weights
from vlnlib.errors import VLNError
from vlnlib.progress import plain_warnings
from vlnlib.registry import PLUGS, load_plugs


def main(arguments: Sequence[str] | None = None, known: str | None = None) -> int:
    """If what the command would print is `known`, that is printed in its place."""
    plain_warnings()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, `> file` would have no λ and no →
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    options = _parser().parse_args(arguments)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl-C
    try:
        if known is not None:
            print(known, end="", flush=True)
            return 0
        if options.plug:  # the variable takes them on to the notebooks' kernels
            files = [os.environ.get(PLUGS, ""), *(str(x.resolve()) for x in options.plug)]
            os.environ[PLUGS] = os.pathsep.join(files)
        load_plugs()
        return int(options.command(options) or 0)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (VLNError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: out of memory; close other programs, or ask for less", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. Run the command again to resume.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, usual)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m vlnlib", description="A study of L2STOP and PRESS.")
    parser.add_argument("--version", action="version", version=f"vlnlib {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (notebooks, listings, runs, weights, compare, score, speak, data, features):
        group.declare(commands)
    return parser
