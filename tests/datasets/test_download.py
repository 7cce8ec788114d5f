import hashlib
import socket
import threading
import time
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from vlnlib.cli import main
from vlnlib.datasets import catalogue, download
from vlnlib.errors import MissingData

FILES = {"r2r/a.json": b"first file\n", "r2r/b/c.json": b"hello world\n"}
GIT_BLOB = (
    "3b18e512dba79e4c8300dd08aeb37f8e728b8dad"  # echo "hello world" | git hash-object --stdin
)


@pytest.fixture
def refusals():
    """What the server answers before it serves a file: pairs of a status and headers."""
    return []


@pytest.fixture
def waits(monkeypatch):
    """The pauses that the downloader asks for, none of which is taken."""
    asked = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=asked.append))
    return asked


@pytest.fixture
def upstream(tmp_path, monkeypatch, refusals):
    """A loopback server with two files, which stand in for R2R's."""
    folder, requests = tmp_path / "upstream", []
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not refusals:
                return super().do_GET()
            status, headers = refusals.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def log_request(self, *_):
            requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    a, c = FILES
    pinned = {
        a: download.DataFile(a, 11, "sha256:" + hashlib.sha256(FILES[a]).hexdigest(), f"{url}/{a}"),
        c: download.DataFile(c, None, f"git:{GIT_BLOB}", f"{url}/{c}"),
    }
    for module in (download, catalogue):
        monkeypatch.setattr(module, "data_files", lambda: pinned)
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("VLN_MIRROR", raising=False)
    yield folder, url, requests
    server.shutdown()
    server.server_close()


def test_fetch_shows_the_terms_and_downloads_once(upstream, tmp_path, capsys):
    assert main(["data", "status", "r2r"]) == 1
    assert main(["data", "fetch", "r2r"]) == main(["data", "fetch", "r2r"]) == 0
    assert "Matterport3D Terms of Use" in capsys.readouterr().out
    assert {name: (tmp_path / "data" / name).read_bytes() for name in FILES} == FILES
    assert len(upstream[2]) == 2
    assert main(["data", "status", "r2r"]) == 0


@pytest.mark.parametrize(
    ("content", "fault"), [(None, "missing"), (b"first", "truncated"), (b"First file\n", "altered")]
)
def test_a_damaged_file_is_named_and_mended(upstream, tmp_path, capsys, content, fault):
    main(["data", "fetch", "r2r"])
    path = download.verified("r2r/a.json", "r2r")
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(MissingData, match=f"a.json is {fault}.*\n.* fetch r2r map2seq-small$"):
        catalogue.check_files("r2r")
    assert main(["data", "status", "r2r"]) == 1
    assert f"{fault}: r2r/a.json" in capsys.readouterr().out
    main(["data", "fetch", "r2r"])
    assert path.read_bytes() == FILES["r2r/a.json"]


@pytest.mark.parametrize(
    ("served", "message"), [(b"hello World\n", "arrived altered"), (None, "404")]
)
def test_a_bad_download_leaves_the_old_file(upstream, tmp_path, capsys, served, message):
    source, target = upstream[0] / "r2r/b/c.json", tmp_path / "data/r2r/b/c.json"
    source.unlink() if served is None else source.write_bytes(served)
    target.parent.mkdir(parents=True)
    target.write_text("mine")
    assert main(["data", "fetch", "r2r"]) == 1
    assert message in capsys.readouterr().err
    assert [f.read_text() for f in target.parent.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("answers", "pauses"),
    [
        ([(429, {}), (503, {}), (502, {})], [2, 4, 8]),
        ([(429, {"Retry-After": "45"}), (429, {"Retry-After": "soon"})], [45, 4]),
        ([(403, {"Retry-After": "60"})], [60]),
        ([(200, {"Content-Length": "11"})], [2]),  # the line drops before the content arrives
    ],
)
def test_a_passing_failure_is_waited_out(upstream, refusals, waits, capsys, answers, pauses):
    refusals += answers
    assert main(["data", "fetch", "r2r"]) == main(["data", "status", "r2r"]) == 0
    assert waits == pauses
    assert f"trying again in {pauses[0]} s" in capsys.readouterr().out


def test_retry_after_may_be_a_date(upstream, refusals, waits, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    refusals.append((429, {"Retry-After": formatdate(1_800_000_090, usegmt=True)}))
    assert main(["data", "fetch", "r2r"]) == 0
    assert waits == [90]


@pytest.mark.parametrize(
    ("headers", "pauses", "minutes"),
    [({}, [2, 4, 8, 16, 32, 64], 5), ({"Retry-After": "3600"}, [], 60)],
)
def test_a_lasting_limit_says_when_to_come_back(
    upstream, refusals, waits, capsys, headers, pauses, minutes
):
    refusals += [(429, headers)] * 20
    assert main(["data", "fetch", "r2r"]) == 1
    message = capsys.readouterr().err
    assert waits == pauses
    assert "429" in message and f"again in {minutes} minutes" in message and "mirror" not in message


def test_no_network_is_reported_soon(upstream, waits, capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["data", "fetch", "r2r", "--mirror", mirror]) == 1
    assert waits == [2, 4]
    assert "Check the network" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["folder", "url"])
def test_a_mirror_replaces_the_pinned_urls(upstream, tmp_path, kind):
    folder, url, _ = upstream
    (folder / "mirror").mkdir()
    (folder / "r2r").rename(folder / "mirror/r2r")
    mirror = f"{folder if kind == 'folder' else url}/mirror/"
    assert main(["data", "fetch", "r2r", "--mirror", mirror]) == 0
    assert (tmp_path / "data/r2r/a.json").read_bytes() == FILES["r2r/a.json"]


def test_every_file_of_every_data_set_is_pinned_to_a_commit():
    for name in catalogue.REAL:
        for path in catalogue.files_of(name):
            assert len(download.data_files()[path].url.split("/")[5]) == 40
