import subprocess
import sys

from vlnlib.errors import command


def test_a_suggested_command_reaches_this_python_word_for_word(tmp_path, monkeypatch):
    python = tmp_path / "my env" / "python"
    python.parent.mkdir()
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    pasted = command("run", "--out", tmp_path / "it's {here}", "[1, 2]", "$HOME", 3)
    words = subprocess.check_output(pasted, shell=True, text=True).splitlines()
    assert words == [
        "-m",
        "vlnlib",
        "run",
        "--out",
        f"{tmp_path}/it's {{here}}",
        "[1, 2]",
        "$HOME",
        "3",
    ]


def test_ipython_shows_the_message_without_a_traceback(tmp_path):
    cell = "from vlnlib.errors import MissingData; raise MissingData('a.json')"
    ipython = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", cell]
    shown = subprocess.run(ipython, capture_output=True, text=True)
    assert (shown.returncode, shown.stdout) == (1, "MissingData: a.json\n")
