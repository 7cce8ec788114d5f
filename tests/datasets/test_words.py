import re

import pytest

from vlnlib.datasets.words import needs_script_rules, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("在桥上右转。", list("在桥上右转")),
        ("走到2号门, then STOP", ["走", "到", "2", "号", "门", ",", "then", "stop"]),
        ("ドアで止まる", list("ドアで止まる")),
        ("เลี้ยว", ["เ", "ลี้", "ย", "ว"]),  # Thai: a letter keeps its vowel and tone marks
        ("सीढ़ियों पर रुकें।", ["सीढ़ियों", "पर", "रुकें"]),
        ("మెట్లు ఎక్కండి", ["మెట్లు", "ఎక్కండి"]),
        ("می\u200cروم", ["می\u200cروم"]),  # Persian's half space
        ("cafe\u0301", ["cafe\u0301"]),
    ],
)
def test_words_are_split_as_their_script_needs(text, words):
    assert split_words(text) == words
    assert needs_script_rules(text)


@pytest.mark.parametrize(
    "text", ["Don't pass 5th_Av; stop!", "the café’s ½ door, 2² m", "налево.", "왼쪽으로 가세요"]
)
def test_other_words_are_runs_of_letters_and_digits(text):
    assert split_words(text) == re.findall(r"\w+|[.,;!?]", text.lower())
    assert not needs_script_rules(text)
