"""Execute the study's notebooks with papermill. See `python run_all.py --help`."""

import sys

from vlnlib.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["run", *sys.argv[1:]]))
