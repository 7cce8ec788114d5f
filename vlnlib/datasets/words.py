"""Words, and the keys by which a word of an instruction is matched with a word in view."""

import zlib
from functools import lru_cache

import regex

STEM = 5  # letters that count: "stairs" matches "staircase", and a late typo does no harm
# Chinese, Japanese, Thai and its neighbours put no space between words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]"
MARK = r"[\p{M}\p{Join_Control}]"  # such as Hindi's vowel signs, which belong to a letter
LETTER = rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}]"
WORD = regex.compile(rf"{LETTER}[{LETTER}{MARK}]*|[.,;!?]|{UNSPACED}{MARK}*", regex.VERSION1)


def split_words(text: str) -> list[str]:
    """Lower-case words and punctuation marks. Where a script has no spaces, each character."""
    return list(WORD.findall(text.lower()))


def needs_script_rules(text: str) -> bool:
    """Whether the text has words that are not simply runs of letters and digits."""
    return not text.isascii() and bool(regex.search(f"{UNSPACED}|{MARK}", text.lower()))


@lru_cache(2**16)
def word_key(word: str) -> int:
    """A positive number for a word's stem. It needs no vocabulary, so new names have one too."""
    return 1 + zlib.crc32(word.removesuffix("s")[:STEM].encode()) // 2
