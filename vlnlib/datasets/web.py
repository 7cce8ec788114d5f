"""Downloading one file from a server that may be busy, or over a line that may drop."""

import math
import time

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from vlnlib.errors import VLNError
from vlnlib.progress import say

BUSY = (408, 429, 500, 502, 503, 504)  # the HTTP statuses that pass with time
BACK_OFF = (2, 4, 8, 16, 32, 64)  # seconds before each new attempt
RECONNECTIONS = 2  # few, so that a machine with no network hears of it soon
LONGEST_WAIT = 300  # seconds
MIRROR = "copy another machine's data folder and pass it as --mirror"
_SESSION = requests.Session()  # the files of a data set share one connection


def download(url: str) -> bytes:
    """The content at `url`. A failure that may pass is tried again, after ever longer pauses."""
    for attempt, pause in enumerate((*BACK_OFF, None)):
        try:
            response = _SESSION.get(url, timeout=(15, 60))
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


def _retry_after(response: requests.Response) -> int:
    """How many seconds the server asks us to wait. It may give them as a number or as a date."""
    try:
        return math.ceil(Retry().parse_retry_after(response.headers.get("Retry-After", "0")))
    except InvalidHeader:
        return 0
