"""Execute the study's notebooks with papermill. See `python run_all.py --help`."""

import sys

from vlnlib.__main__ import program

if __name__ == "__main__":
    raise SystemExit(program(["run", *sys.argv[1:]]))
