"""The pinned data files: checking them, and fetching them."""

import csv
import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vlnlib.errors import MissingData, VLNError, command
from vlnlib.files import data_root, file_digest, user_path

STUDY_DATA = ("r2r", "map2seq-small")  # the notebooks need both


@dataclass(frozen=True)
class Source:
    path: str  # under the data root, and under a mirror
    size: int | None
    checksum: str  # "sha256:<hex>", or "git:<blob id>"
    url: str


@cache
def sources() -> dict[str, Source]:
    with Path(__file__).with_name("sources.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return {path: Source(path, int(n) if n else None, hash_, url) for path, n, hash_, url in rows}


def fault(source: Source, path: Path) -> str | None:
    """Whether the file is "missing", "truncated" or "altered"; None if it is the pinned one."""
    if not path.is_file():
        return "missing"
    status = path.stat()
    return _fault(source, path, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@cache
def _fault(source: Source, path: Path, size: int, *changed: int) -> str | None:
    """A process hashes a file again only once it has changed."""
    if source.size is not None and size != source.size:
        return "truncated" if size < source.size else "altered"
    if source.checksum.startswith("git:"):
        with path.open("rb") as file:
            blob = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % size))
        found = f"git:{blob.hexdigest()}"
    else:
        found = f"sha256:{file_digest(path)}"
    return None if found == source.checksum else "altered"


def verified(name: str, dataset: str) -> Path:
    """The path of one of `dataset`'s files, once its content is known to be the pinned one."""
    path = data_root() / name
    if problem := fault(sources()[name], path):
        names = STUDY_DATA if dataset in STUDY_DATA else (dataset,)
        raise MissingData(f"{path} is {problem}. To mend it:\n{command('data', 'fetch', *names)}")
    return path


def fetch(source: Source, mirror: str | None = None) -> None:
    """Put one file in place. `mirror` is a URL or a folder laid out like the data root."""
    target = data_root() / source.path
    origin = f"{mirror.rstrip('/')}/{source.path}" if mirror else source.url
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fetch-") as folder:
            draft = Path(folder) / target.name
            if origin.startswith(("http://", "https://")):
                from vlnlib.datasets.web import download  # slow to import, and seldom needed

                draft.write_bytes(download(origin))
            else:
                shutil.copyfile(user_path(origin.removeprefix("file://")), draft)
            if problem := fault(source, draft):
                raise VLNError(f"{origin} arrived {problem}, so {target} was left as it was")
            draft.replace(target)
    except OSError as error:
        raise VLNError(f"cannot fetch {origin} to {target}: {error}") from None
