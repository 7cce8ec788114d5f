"""The libraries that only some options need."""

import shlex
import sys
from importlib.util import find_spec

from vlnlib.errors import VLNError


def require(package: str, option: str) -> None:
    if not find_spec(package):
        install = shlex.join([sys.executable, "-m", "pip", "install", package])
        raise VLNError(f"{option} needs one more package: {install}")
