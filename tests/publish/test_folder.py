"""No work in --out, or in the checkout, is lost."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import nbformat
import papermill
import pytest

from tests.helpers import wait_for
from tests.publish.conftest import states, text_of
from vlnlib.cli import main
from vlnlib.outputs import FILES
from vlnlib.publish import folder, runner

TABLE = f"display({{'text/plain': '', {FILES!r}: {{'csv': 'YSxi'}}}}, raw=True)"  # "a,b" in base 64
TABLE_FILES = {"01_a/table-1.csv": b"a,b,numbers,profile,split\n"}


def contents(path):
    files = (file for file in path.rglob("*") if file.is_file())
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}


def test_working_copies_are_refused_as_out(tmp_path, capsys):
    mine = tmp_path / "my own"
    assert main(["notebooks", str(mine)]) == 0
    before = contents(mine)
    assert main(["run", "--only", "02", "--out", str(mine)]) == 1
    assert shlex.split(capsys.readouterr().err)[-2:] == ["--notebooks", str(mine)]
    assert contents(mine) == before


def test_changed_files_are_kept_and_the_runners_own_are_replaced(book, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(book(TABLE, TABLE, TABLE)) == 0
    changed = ["01_a.ipynb", "tables/01_a/table-1.csv", "tables/01_a/table-2.csv", "html/01_a.html"]
    edits = {name: (out / name).read_bytes() + b"\n\n" for name in changed}
    for name, content in edits.items():
        (out / name).write_bytes(content)
    assert main(book(TABLE)) == 0
    (kept,) = (out / "kept").iterdir()
    assert contents(kept) == edits and f"to {kept}: 01_a.ipynb" in capsys.readouterr().out
    assert contents(out / "tables") == TABLE_FILES

    manual = (out / "html/method.html").stat().st_mtime_ns
    assert main(book("print('new' * 2)")) == 0
    assert list((out / "kept").iterdir()) == [kept] and contents(kept) == edits
    assert "newnew" in (out / "html/01_a.html").read_text() and not contents(out / "tables")
    assert (out / "html/method.html").stat().st_mtime_ns == manual


def test_a_folder_with_no_manifest_or_with_damaged_notebooks_is_taken_over(book, tmp_path, capsys):
    out = tmp_path / "out"
    (out / "html").mkdir(parents=True)
    for name in ("01_a", "02_b", "03_c", "04_d"):
        arguments = book(name=name)
        source, target = tmp_path / f"src/{name}.ipynb", out / f"{name}.ipynb"
        papermill.execute_notebook(source, target, {"profile": "study"}, prepare_only=True)
    for name in ("03_c", "04_d"):
        (out / f"{name}.ipynb").write_text((out / f"{name}.ipynb").read_text()[:200])
    (out / "html/index.html").write_text("an earlier index")
    before = contents(out)
    assert main([*arguments, "--only", "1", "3"]) == 0
    expected = {"01_a": "ran", "02_b": "old", "03_c": "ran", "04_d": "damaged"}
    assert states(capsys.readouterr().out) == expected
    assert before.items() <= (contents(out) | contents(next(out.glob("kept/*")))).items()
    assert "the study profile" in text_of((out / "html/02_b.html").read_text())


def test_a_second_runner_waits_and_leaves_its_tables(book, tmp_path, monkeypatch):
    book(TABLE)
    out, said = tmp_path / "out", []
    monkeypatch.setattr(folder, "announce", said.append)
    with ThreadPoolExecutor() as pool, folder.writing_to(out) as first:
        second = pool.submit(
            runner.run_study, "quick", [], {}, out, tmp_path / "src", False, device="cpu"
        )
        wait_for(lambda: said or second.done())
        first.write("tables/01_a_01.csv", b"first")  # as a stored folder may have
    second.result()
    assert said == [f"Waiting for another run that is writing to {out}"]
    assert contents(out / "tables") == TABLE_FILES


@pytest.mark.parametrize("source", ["1 / 0", "open('../notebooks/01_a.ipynb', 'w').close()"])
def test_publishing_leaves_out_a_notebook_that_failed_or_was_saved_meanwhile(
    book, tmp_path, monkeypatch, source
):
    book(source)
    book("print(profile, show_text)", name="02_b", parameters="profile = ''\nshow_text = True")
    notebooks = (tmp_path / "src").rename(tmp_path / "notebooks")
    left = (notebooks / "01_a.ipynb").read_bytes() if source == "1 / 0" else b""
    monkeypatch.setattr(runner, "PACKAGE", tmp_path / "vlnlib")
    for what in ("facts", "pages", "printed"):  # these would be written to the real checkout
        monkeypatch.setattr(runner, f"refresh_{what}", lambda: None)
    monkeypatch.setattr(runner, "check_profile_data", lambda profile: None)  # these read none
    places = ["--notebooks", str(notebooks), "--out", str(tmp_path / "out")]
    assert main(["run", "--profile", "study", "--publish", *places]) == 1
    assert (notebooks / "01_a.ipynb").read_bytes() == left
    assert nbformat.read(notebooks / "02_b.ipynb", 4).cells[-1].outputs[0].text == "study False\n"
