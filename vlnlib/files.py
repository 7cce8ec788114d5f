"""Where files live, and how they are read and written."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from vlnlib.errors import VLNError

MAX_FILE_BYTES = 256 * 2**20  # Touchdown's training split, the largest real input, is about 25 MB
PACKAGE = Path(__file__).resolve().parent


def shipped(name: str) -> Path:
    """`results`, `notebooks` or `docs`: in the package when installed, or else beside it."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def cache_root() -> Path:
    """The folder for language-model features and for runs trained here."""
    return Path(os.environ.get("VLN_CACHE") or user_cache_path("vlnlib")).expanduser().resolve()


def data_root() -> Path:
    """The folder for downloaded data."""
    default = user_cache_path("vlnlib") / "data"
    return Path(os.environ.get("VLN_DATA") or default).expanduser().resolve()


def digest(value: object) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with or without a byte-order mark, with any line ends."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            too_big = path.stat().st_size > MAX_FILE_BYTES
            text = "" if too_big else file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
    except UnicodeDecodeError:
        raise VLNError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise VLNError(f"cannot read {path}: {error.strerror}") from None
    if too_big or len(text) > MAX_FILE_BYTES:
        raise VLNError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
    return text


def parse_json(text: str, where: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise VLNError(f"{where} is not valid JSON: {error}") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A draft that replaces `path` in one step: a kill or a full disk leaves the old file whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise VLNError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(content)
