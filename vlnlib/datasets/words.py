"""Words, and the keys by which a word of an instruction is matched with a word in view."""

import re
import zlib
from functools import lru_cache

STEM = 5  # letters that count: "stairs" matches "staircase", and a late typo does no harm


def split_words(text: str) -> list[str]:
    """Lower-case words and punctuation marks."""
    return re.findall(r"\w+|[.,;!?]", text.lower())


@lru_cache(2**16)
def word_key(word: str) -> int:
    """A positive number for a word's stem. It needs no vocabulary, so new names have one too."""
    return 1 + zlib.crc32(word.removesuffix("s")[:STEM].encode()) // 2
