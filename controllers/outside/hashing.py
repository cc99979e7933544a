"""Hashes by which a request is known again in another launch, on another day.

Two requests with one hash share a reply, so too much cleaning gives a wrong answer, and too little only costs
a call. Ids and temporary paths therefore stay: a stored reply that names the old ones would be of no use.
"""

import re
import time
from functools import lru_cache

import msgspec

from tidegauge.tasks.cleaning import without_launch_marks
from tidegauge.tasks.seeds import digest

_DATES = ("%Y-%m-%d", "%a %b %d %Y", "%A, %B %d, %Y", "%B %d, %Y", "%d %B %Y")
_RECENT_MINUTES = 10
_CACHE_MARK = re.compile(r',"cache_control":\{[^{}]*\}|"cache_control":\{[^{}]*\},')
_CLOCK = re.compile(r"\d(?<![\d:]\d)\d:\d\d(?::\d\d(?:[.,]\d+)?)?")
# As programs measure them, with hundredths or after a word that says so. "1.5 seconds" may be the task.
_DURATION = re.compile(
    r"\d(?:\d*\.\d\d+ ?(?:ms|s|secs?)|\d*\.\d{3,} seconds"
    r"|(?:(?<=took \d)|(?<= in \d)|(?<=ime: \d)|(?<=psed \d)|(?<=sed: \d))[\d.]* ?(?:ms|s))\b"
)
_encode = msgspec.json.Encoder(order="deterministic").encode


def lasting_hash(value: object) -> str:
    return lasting_text_hash(_CACHE_MARK.sub("", _encode(value).decode()).replace("\\n", "\n"))


def lasting_text_hash(text: str) -> str:
    dates, minutes = _now(int(time.time() // 60))
    for today in dates:
        text = text.replace(today, "(today)")
    text = _CLOCK.sub(
        lambda clock: "(now)" if clock[0][:5] in minutes else clock[0], without_launch_marks(text)
    )
    return digest(_DURATION.sub("(a while)", text))


@lru_cache(1)
def _now(minute: int) -> tuple[list[str], set[str]]:
    """How the date and the last few minutes are spelt, here and in the sandbox."""
    zones = time.localtime, time.gmtime
    dates = (time.strftime(form, zone(60 * minute)) for form in _DATES for zone in zones)
    recent = range(minute - _RECENT_MINUTES, minute + 1)
    return [*dict.fromkeys(dates)], {
        time.strftime("%H:%M", zone(60 * each)) for each in recent for zone in zones
    }
