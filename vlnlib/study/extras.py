"""The libraries that only some options need."""

from importlib.util import find_spec

from vlnlib.errors import VLNError, python


def require(package: str, option: str) -> None:
    if not find_spec(package):
        raise VLNError(f"{option} needs one more package: {python('pip', 'install', package)}")
