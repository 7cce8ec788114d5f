"""The `--out` folder. It has one writer at a time, and no one's work in it is overwritten."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from vlnlib.errors import VLNError
from vlnlib.files import file_digest, read_json, write_atomically
from vlnlib.progress import announce

FORMAT = 1
MANIFEST = ".vlnlib.json"


class OutFolder:
    """Files are named by their path inside the folder, such as `html/index.html`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.written: dict[str, str] = {}  # each file's checksum, as the runner left it
        self.problems: dict[str, str] = {}  # what went wrong at a notebook's last attempt
        self.moved: list[str] = []  # the files that this command has moved to `self.kept`
        today = time.strftime("%Y-%m-%d")
        self.kept = next(p for n in count(1) if not (p := path / f"kept/{today}-{n}").exists())
        # With no manifest to vouch for them, all files count as the user's, so nothing is lost.
        with suppress(VLNError, KeyError, TypeError):
            saved = read_json(path / MANIFEST)
            if saved["format"] == FORMAT:
                self.written, self.problems = saved["written"], saved["problems"]

    def untouched(self, name: str) -> bool:
        """Whether the file is there just as the runner wrote it."""
        file = self.path / name
        return file.is_file() and file_digest(file) == self.written.get(name)

    def write(self, name: str, content: bytes) -> None:
        file, checksum = self.path / name, hashlib.sha256(content).hexdigest()
        if not (file.is_file() and file_digest(file) == checksum):
            self._keep_if_theirs(name)
            write_atomically(file, content)
        self.written[name] = checksum

    def remove(self, name: str) -> None:
        self._keep_if_theirs(name)
        (self.path / name).unlink(missing_ok=True)
        self.written.pop(name, None)

    def save_manifest(self) -> None:
        saved = {"written": self.written, "problems": self.problems}
        write_atomically(self.path / MANIFEST, json.dumps({"format": FORMAT} | saved).encode())

    def _keep_if_theirs(self, name: str) -> None:
        if (self.path / name).exists() and not self.untouched(name):
            (self.kept / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(self.kept / name)
            self.moved.append(name)


@contextmanager
def writing_to(path: Path) -> Iterator[OutFolder]:
    """Waits for any other runner that is writing there. Says at the end what it moved aside."""
    lock = FileLock(path / ".vlnlib.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        announce(f"Waiting for another run that is writing to {path}")
        lock.acquire()
    try:
        out = OutFolder(path)
        try:
            yield out
        finally:
            if out.moved:
                names = sorted(out.moved, key=lambda name: ("/" in name, name))  # notebooks first
                more = f" and {len(names) - 3} more" * (len(names) > 3)
                announce(
                    f"Moved what may hold your changes to {out.kept}: {', '.join(names[:3])}{more}"
                )
            out.save_manifest()
    finally:
        lock.release()
