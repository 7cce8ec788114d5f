"""Where files live, and how they are read and written."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from vlnlib.errors import VLNError

MAX_FILE_BYTES = 256 * 2**20  # Touchdown's training split, the largest real input, is about 25 MB
PACKAGE = Path(__file__).resolve().parent
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
NOT_JSON = {  # what people and chat models leave in a JSON file, as found where parsing stops
    "```": "remove the Markdown code fence",
    r"//|/\*|#": "remove the comment",
    r",?\s*[]}]": "look for a comma after the last item, or a missing value",
    "'|None|True|False": "this is Python's notation, so write the file with json.dump",
}


def shipped(name: str) -> Path:
    """`results`, `notebooks` or `docs`: in the package when installed, or else beside it."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def user_path(path: Path | str) -> Path:
    """A path as the user typed it, where `~` is the home folder. Not every shell expands that."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's method raises for `~draft.json`)


def cache_root() -> Path:
    """The folder for language-model features and for runs trained here."""
    return user_path(os.environ.get("VLN_CACHE") or user_cache_path("vlnlib")).resolve()


def data_root() -> Path:
    """The folder for downloaded data."""
    default = user_cache_path("vlnlib") / "data"
    return user_path(os.environ.get("VLN_DATA") or default).resolve()


def digest(value: object) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_text(path: Path) -> str:
    """A UTF-8 file's text. It may have a byte-order mark and any line ends, and be compressed."""
    try:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            too_big = path.stat().st_size > MAX_FILE_BYTES
            text = "" if too_big else file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
    except UnicodeDecodeError:
        raise VLNError(
            f"{path} is not UTF-8 text; save it as UTF-8. If it is compressed, unpack it, "
            f"unless its name can end in one of {', '.join(COMPRESSED)}"
        ) from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise VLNError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None
    if too_big or len(text) > MAX_FILE_BYTES:
        raise VLNError(
            f"{path} holds more text than the limit of {MAX_FILE_BYTES // 2**20} MB. "
            "Save a sample of its records, or only the fields that are read, as a new file"
        )
    return text


def read_json_values(path: Path) -> list[tuple[int, Any]]:
    """The JSON values in a file, each with the line that it starts on. JSON lines hold many."""
    text, decoder = read_text(path), json.JSONDecoder(object_pairs_hook=_object)
    values, line, start, end = [], 1, 0, 0
    try:
        while found := re.compile(r"\S").search(text, end):
            line, start = line + text.count("\n", start, found.start()), found.start()
            value, end = decoder.raw_decode(text, start)
            values.append((line, value))
    except json.JSONDecodeError as error:
        rest = text[error.pos : error.pos + 30]
        hints = (hint for sign, hint in NOT_JSON.items() if re.match(sign, rest))
        hint = next(hints, f"found {rest!r}" if rest.strip() else "the file is cut short")
        raise VLNError(f"{path} is not valid JSON: {error}; {hint}") from None
    except RecursionError as error:
        raise VLNError(f"{path} is not valid JSON: {error}") from None
    except ValueError as error:
        raise VLNError(f"{path}: {error}") from None
    return values


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Left to itself, `json` keeps a repeated key's last value without a word."""
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise ValueError(f"{key!r:.60} is listed twice, with different values")
    return found


def read_json(path: Path) -> Any:
    values = read_json_values(path)
    if len(values) != 1:
        raise VLNError(f"{path} must hold one JSON value, and it holds {len(values)}")
    return values[0][1]


@contextmanager
def atomic_path(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """A draft that replaces `path` in one step: a kill or a full disk leaves the old file whole.

    A writer that holds a lock names its `draft`, and so writes over the one that a kill has left.
    """
    draft = draft or path.with_name(f".{path.name}.{os.getpid()}.part")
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
        raise VLNError(f"cannot write {path}: {error.strerror or error}") from None


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(content)
