"""The commands where the shell expands no `~`, and files are not written in UTF-8 by default."""

import argparse
import io
import sys
from pathlib import Path

import pytest

from vlnlib.cli import _parser, main
from vlnlib.files import user_path


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path


def options_of(parser):
    for action in parser._actions:
        yield parser, action
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from options_of(command)


def test_every_option_that_takes_a_path_takes_a_tilde(home):
    found = {
        (parser.prog, action.dest): parser._get_value(action, "~/a b")
        for parser, action in options_of(_parser())
        if action.type is Path or str(action.metavar).startswith(("FILE", "DIR", "PATH", "OUT"))
    }
    assert len(found) > 20 and found == dict.fromkeys(found, home / "a b")


def test_a_name_that_only_begins_with_a_tilde_is_left_alone():
    assert sys.platform == "win32" or user_path("~$walks.json") == Path("~$walks.json")


def test_findings_go_to_a_file_as_utf_8_whatever_the_default(monkeypatch):
    file = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", file)
    assert main(["findings"]) == 0
    assert "λ" in file.buffer.getvalue().decode("utf-8")
