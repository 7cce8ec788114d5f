"""`python -m vlnlib`. The process is then our own, and so is tuned as no library call would."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Sequence

from vlnlib.cli import main
from vlnlib.publish.printed import saved_text

# glibc's numbers, names and values for two limits. With them it keeps freed memory for reuse, where
# each large tensor would cost fresh pages from the kernel.
MALLOC = [(-1, "MALLOC_TRIM_THRESHOLD_", 2**29), (-3, "MALLOC_MMAP_THRESHOLD_", 2**25)]


def program(arguments: Sequence[str]) -> int:
    gc.set_threshold(100_000)  # the usual 700 makes importing PyTorch a quarter slower
    # nbformat imports jsonschema, which spends seconds on this optional grammar for addresses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    if platform.libc_ver()[0] == "glibc":
        for number, variable, value in MALLOC:
            ctypes.CDLL(None).mallopt(number, value)
            os.environ.setdefault(variable, str(value))  # for the workers and the kernels
    return main(arguments, saved_text(arguments))


if __name__ == "__main__":
    raise SystemExit(program(sys.argv[1:]))
