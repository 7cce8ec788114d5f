"""Search results with excerpts, for a book that is opened from a disk.

Sphinx's search fetches each page that it finds, and a browser forbids that on a disk. So the search
page gets the pages' texts as a script, which answers in place of `fetch`.
"""

import json
import re
from collections.abc import Mapping

FILE = "excerpts.js"  # in `_static`
SCRIPT = """\
if (location.protocol === "file:") {
  const pages = %s;
  globalThis.fetch = async (address) => new Response(pages[address.split("/").pop()]);
}
"""
UNSEEN = r'(?s)<(script|style)\b.*?</\1>|<a class="headerlink".*?</a>'
TAG = r"<(?!/?section\b)[^>]*>"  # a result may name a section, so those stay


def excerpts(files: Mapping[str, bytes]) -> bytes:
    """The script, given the book's files by their paths."""
    pages = {}
    for name in sorted(name for name in files if name.endswith(".html")):
        article = re.search(r"(?s)<article\b.*</article>", files[name].decode())
        text = re.sub(TAG, "", re.sub(UNSEEN, "", article[0])) if article else ""
        pages[name] = f'<div role="main">{" ".join(text.split())}</div>'
    return (SCRIPT % json.dumps(pages)).encode()
