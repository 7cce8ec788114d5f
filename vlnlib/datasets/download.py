"""The pinned data files: checking them, and fetching them over a line that may drop."""

import csv
import hashlib
import math
import shutil
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vlnlib.errors import MissingData, VLNError, command
from vlnlib.files import data_root, file_digest, user_path
from vlnlib.progress import say

STUDY_DATA = ("r2r", "map2seq-small")  # the notebooks need both
BUSY = (408, 429, 500, 502, 503, 504)  # the HTTP statuses that pass with time
BACK_OFF = (2, 4, 8, 16, 32, 64)  # seconds before each new attempt
RECONNECTIONS = 2  # few, so that a machine with no network hears of it soon
LONGEST_WAIT = 300  # seconds
MIRROR = "copy another machine's data folder and pass it as --mirror"


@dataclass(frozen=True)
class DataFile:
    path: str  # under the data root, and under a mirror
    size: int | None
    checksum: str  # "sha256:<hex>", or "git:<blob id>"
    url: str


@cache
def data_files() -> dict[str, DataFile]:
    with Path(__file__).with_name("sources.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return {path: DataFile(path, int(n) if n else None, hash_, url) for path, n, hash_, url in rows}


def fault(pinned: DataFile, path: Path) -> str | None:
    """Whether the file is "missing", "truncated" or "altered"; None if it is the pinned one."""
    if not path.is_file():
        return "missing"
    status = path.stat()
    return _fault(pinned, path, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@cache
def _fault(pinned: DataFile, path: Path, size: int, *changed: int) -> str | None:
    """A process hashes a file again only once it has changed."""
    if pinned.size is not None and size != pinned.size:
        return "truncated" if size < pinned.size else "altered"
    if pinned.checksum.startswith("git:"):
        with path.open("rb") as file:
            blob = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % size))
        found = f"git:{blob.hexdigest()}"
    else:
        found = f"sha256:{file_digest(path)}"
    return None if found == pinned.checksum else "altered"


def verified(name: str, dataset: str) -> Path:
    """The path of one of `dataset`'s files, once its content is known to be the pinned one."""
    path = data_root() / name
    problem = fault(data_files()[name], path)
    if problem:
        names = STUDY_DATA if dataset in STUDY_DATA else (dataset,)
        raise MissingData(f"{path} is {problem}. To mend it:\n{command('data', 'fetch', *names)}")
    return path


def fetch(pinned: DataFile, mirror: str | None = None) -> None:
    """Put one file in place. `mirror` is a URL or a folder laid out like the data root."""
    target = data_root() / pinned.path
    origin = f"{mirror.rstrip('/')}/{pinned.path}" if mirror else pinned.url
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fetch-") as folder:
            draft = Path(folder) / target.name
            if origin.startswith(("http://", "https://")):
                draft.write_bytes(download(origin))
            else:
                shutil.copyfile(user_path(origin.removeprefix("file://")), draft)
            problem = fault(pinned, draft)
            if problem:
                raise VLNError(f"{origin} arrived {problem}, so {target} was left as it was")
            draft.replace(target)
    except OSError as error:
        raise VLNError(f"cannot fetch {origin} to {target}: {error}") from None


def download(url: str) -> bytes:
    """The content at `url`. A failure that may pass is tried again, after ever longer pauses."""
    import requests  # slow to import, and seldom needed

    for attempt, pause in enumerate((*BACK_OFF, None)):
        try:
            response = _session().get(url, timeout=(15, 60))
        except requests.RequestException as error:
            if pause is None or attempt >= RECONNECTIONS:
                advice = f"Check the network and any proxy, or {MIRROR}."
                raise VLNError(f"cannot fetch {url}: {error}\n{advice}") from None
            problem, wait = "the connection failed", pause
        else:
            if response.ok:
                return response.content
            problem = f"the server answered {response.status_code} {response.reason}"
            asked = _retry_after(response)
            if response.status_code not in BUSY and not asked:
                raise VLNError(f"cannot fetch {url}: {problem}\nIf that lasts, {MIRROR}.")
            if pause is None or asked > LONGEST_WAIT:
                break
            wait = max(pause, asked)
        say(f"{url.rpartition('/')[2]}: {problem}; trying again in {wait} s")
        time.sleep(wait)
    raise VLNError(
        f"cannot fetch {url}: {problem}\nThe files fetched so far are kept. "
        f"Run the same command again in {math.ceil(max(asked, LONGEST_WAIT) / 60)} minutes."
    )


@cache
def _session() -> Any:
    """The files of a data set share one connection."""
    import requests

    return requests.Session()


def _retry_after(response: Any) -> int:
    """How many seconds the server asks us to wait. It may give them as a number or as a date."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return math.ceil(Retry().parse_retry_after(response.headers.get("Retry-After", "0")))
    except InvalidHeader:
        return 0
